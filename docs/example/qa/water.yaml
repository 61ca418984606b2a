meta: {name: add a plant and water it}
data:
  - {plant: Mint}
  - {plant: Aloe vera}
setup:
  - {action: call, file: flows.yaml, flow: sign_in, args: {password: '${{random}}'}}
steps:
  - {action: type, selector: 'role=textbox[name="New plant"]', text: '${plant}'}
  - {action: press, key: Enter}
  - {action: click, selector: 'li:has-text("${plant}") >> role=button[name="Water"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: '${plant} was watered today'}}
  - {action: assert, assertion: {type: element_count, selector: 'role=button[name="Water"]', expected: 3}}
