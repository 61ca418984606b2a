# Puts a product in the cart, checks that it is there, and orders it.
steps:
  - {action: navigate, url: '${url}'}
  - {action: click, selector: 'clickable="${add_button:Add to cart}"'}
  - {action: click, selector: 'clickable="${checkout_link:Checkout}"'}
  - {action: assert, assertion: {type: element_contains_text, selector: body, expected: '${product}'}}
  - {action: click, selector: 'clickable="${order_button:Place order}"'}
  - {action: assert, assertion: {type: element_contains_text, selector: body, expected: '${expected_text}'}}
