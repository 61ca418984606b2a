meta: {name: editing a test that someone else changes}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: Tests}}
steps:
  - {action: type, selector: 'label="Name of the test"', text: Fresh}
  - {action: press, key: Enter}
  - {action: type, selector: textarea, text: "steps:\n  - {action: clik}\n"}
  - {action: assert, assertion: {type: element_contains_text, selector: .problems, expected: 'Line 2 there is no action called `clik`'}}
  - {action: assert, assertion: {type: element_text_equals, selector: .gutter .error, expected: '2'}}
  - {action: type, selector: textarea, text: "steps:\n  - {action: exec, command: echo mine}\n"}
  - {action: exec, command: 'echo "# theirs" >> "$PROJECT/qa/fresh.yaml"'}
  - {action: press, key: Control+s}
  - {action: assert, assertion: {type: element_contains_text, selector: .editor .notice, expected: changed on disk}}
  - {action: exec, command: 'grep theirs "$PROJECT/qa/fresh.yaml"'}
  - {action: click, selector: 'role=button[name="Overwrite it"]'}
  - {action: click, selector: '.editor >> role=button[name="Run"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Output"]', expected: mine}}

  - {action: click, selector: 'role=link[name="Tests"]'}
  - {action: click, selector: 'text="api-health"'}
  - {action: type, selector: 'label="url"', text: '${env.APP_URL}/status/200'}
  - {action: type, selector: 'label="Name of the test"', text: Health}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_contains_text, selector: .editor, expected: qa/health.yaml}}
