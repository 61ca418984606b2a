# Follows a link and checks where it leads.
steps:
  - {action: navigate, url: '${url:/}'}
  - {action: click, selector: 'clickable="${link}"'}
  - {action: assert, assertion: {type: url_contains, expected: '${expected_path}'}}
  - {action: assert, assertion: {type: element_contains_text, selector: body, expected: '${expected_text}'}}
