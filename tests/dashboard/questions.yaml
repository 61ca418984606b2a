meta: {name: answering an agent's test and its task}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: Runs}}
steps:
  - {action: click, selector: 'role=link[name="Pick the element"]'}
  - {action: click, selector: '.screen.picking:has(img)'}
  - {action: assert, assertion: {type: element_value, selector: 'label="Selector"', expected: 'role=button[name="Send"]'}}
  - {action: click, selector: 'role=button[name="Use this element"]'}
  - {action: assert, assertion: {type: element_visible, selector: '.run .heading .passed'}}

  - {action: click, selector: 'role=link[name="Sessions"]'}
  - {action: click, selector: 'a.card:has-text("Do the usual")'}
  - {action: type, selector: '[name=message]', text: "Click Send. Verify that 'Sent' is shown"}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: Its session or test has ended}}
