meta: {name: giving an agent's session its second factor}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: Sessions}}
steps:
  - {action: click, selector: 'a.card:has-text("Agent''s server")'}
  - {action: click, selector: 'role=button[name="Take over"]'}
  - {action: click, selector: '.screen.held:has(img)'}
  - {action: keys, text: "code-123x"}
  - {action: press, key: Backspace}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Steps"]', expected: press Enter}}
  - {action: click, selector: 'role=button[name="Hand back"]'}
  - {action: assert, assertion: {type: element_visible, selector: 'role=button[name="Take over"]'}}
