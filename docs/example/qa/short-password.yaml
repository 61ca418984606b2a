meta: {name: a short password is refused}
tags: [smoke]
steps:
  - {action: call, file: flows.yaml, flow: sign_in, args: {password: abc}}
  - {action: assert, assertion: {type: element_contains_text, selector: role=alert, expected: too short}}
  - {action: assert, assertion: {type: element_hidden, selector: main}}
