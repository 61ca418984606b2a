# Signs in and checks the page that follows. The password is read from APP_PASSWORD.
steps:
  - {action: navigate, url: '${url:/login}'}
  - {action: type, selector: 'field="${user_field:Email}"', text: '${user}'}
  - {action: type, selector: 'input[type=password]', text: '${env.APP_PASSWORD}'}
  - {action: click, selector: 'clickable="${button:Sign in}"'}
  - {action: assert, assertion: {type: element_contains_text, selector: body, expected: '${expected_text}'}}
  - {action: assert, assertion: {type: element_hidden, selector: 'input[type=password]'}}
