# Fills in a field, submits its form and checks the confirmation.
steps:
  - {action: navigate, url: '${url}'}
  - {action: type, selector: 'field="${field}"', text: '${value}'}
  - {action: click, selector: 'clickable="${button:Submit}"'}
  - {action: assert, assertion: {type: element_contains_text, selector: body, expected: '${expected_text}'}}
