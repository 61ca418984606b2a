meta: {name: recording a test by hand}
setup:
  - {action: call, file: flows.yaml, flow: open, args: {view: Sessions}}
steps:
  - {action: type, selector: 'label="Address of your app"', text: '${env.APP_URL}/'}
  - {action: press, key: Enter}
  - {action: click, selector: '.screen.held:has(img)'}
  - {action: assert, assertion: {type: element_contains_text, selector: 'role=region[name="Steps"]', expected: 'click role=button[name="Send"]'}}
  - {action: click, selector: 'role=button[name="Check text"]'}
  - {action: click, selector: .screen.picking}
  - {action: type, selector: 'label="Name of the test"', text: By hand}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_visible, selector: '.run .heading .passed'}}
  - {action: assert, assertion: {type: element_contains_text, selector: .steps, expected: 'contains "<b>Sent</b>"'}}
