meta: {name: 'signing in, and what empty views teach'}
steps:
  - {action: navigate, url: /}
  - {action: type, selector: 'label="Token"', text: wrong-one}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_contains_text, selector: role=alert, expected: not this server}}
  - {action: type, selector: 'label="Token"', text: '${env.DASHBOARD_TOKEN}'}
  - {action: press, key: Enter}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: No runs yet}}
  - {action: click, selector: 'role=link[name="Sessions"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: 0 of 10 slots}}
  - {action: click, selector: 'role=link[name="Trends"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: Nothing to chart yet}}
  - {action: press, key: /}
  - {action: keys, text: "don't run the tests\n"}
  - {action: assert, assertion: {type: element_contains_text, selector: .exchange, expected: did not understand}}
  - {action: reload}
  - {action: assert, assertion: {type: element_contains_text, selector: .exchange, expected: "don't run the tests"}}
