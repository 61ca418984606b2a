// Pages, and generated changes to them that break a locator. `lang="x-it"` marks the right element, and is nothing that a repair looks at.

const frame = (
  main,
) => `<title>Acme</title><header><a class="logo" href="/">Acme</a><nav><ul><li><a class="nav" href="/products">Products</a></li>
  <li><a class="nav" href="/pricing">Pricing</a></li><li><a class="nav" href="/help">Help</a></li></ul></nav></header><main>${main}</main>
  <footer><a href="/help">Help centre</a> <a href="/terms">Terms</a><form class="news"><h3>Newsletter</h3><input class="field" placeholder="Your address"><button class="btn">Send</button></form></footer>`;

const PAGES = {
  login:
    frame(`<h1>Welcome back</h1><form class="card"><div class="row"><label for="email">Email</label><input class="field wide" id="email" name="email"></div>
    <div class="row"><label>Password <input class="field secret" type="password"></label></div><div class="row"><label><input class="tick" type="checkbox" name="keep"> Remember me</label></div>
    <div class="actions"><button class="btn primary">Sign in</button><button class="btn plain" type="button">Cancel</button></div><a class="aside" href="/reset">Forgot your password?</a></form>`),
  table:
    frame(`<h1>People</h1><div class="bar"><input class="field find" type="search" aria-label="Search people"><button class="btn add">Add person</button><button class="btn export">Export</button></div>
    <table><tr><th>Name</th><th>Team</th><th></th></tr>${['Row one', 'Second entry', 'Third member']
      .map(
        (name, at) => `<tr><td>${name}</td><td>${at ? 'Sales' : 'Support'}</td>
    <td><button class="btn edit">Edit</button><button class="btn drop">Delete</button></td></tr>`,
      )
      .join('')}</table>`),
  shop: frame(
    `<h1>Shop</h1><label>Sort by <select class="order" name="sort"><option>Price</option><option>Name</option></select></label><div class="grid">${[
      'Blue mug',
      'Desk lamp',
      'Notebook',
    ]
      .map(
        (name, at) => `
    <div class="tile"><h2>${name}</h2><p>$${at + 4}</p><button class="btn buy">Add to cart</button></div>`,
      )
      .join('')}</div><button class="btn go" data-testid="checkout">Checkout</button>`,
  ),
  editor:
    frame(`<h1>Post</h1><div class="tools"><button class="icon bold" aria-label="Bold">B</button><button class="icon italic" aria-label="Italic">I</button><span class="chip" onclick="void 0">Preview</span></div>
    <form class="post"><label>Title <input class="field title"></label><label>Body <textarea class="field body"></textarea></label><fieldset><legend>Audience</legend>
    <label><input class="all" type="radio" name="who" value="all"> Everyone</label><label><input class="team" type="radio" name="who" value="team"> My team</label></fieldset>
    <button class="btn draft">Save draft</button><button class="btn send">Send</button></form>`),
};

/** Page, the element's CSS, the selector that a recording would have, its name, and another name for it. */
const TARGETS = [
  ['login', 'input.wide', 'role=textbox[name="Email"]', 'Email', 'Username'],
  ['login', 'input.secret', 'label="Password"', 'Password', 'Passphrase'],
  ['login', 'input.tick', 'role=checkbox[name="Remember me"]', 'Remember me', 'Stay signed in'],
  ['login', 'button.primary', 'role=button[name="Sign in"]', 'Sign in', 'Continue'],
  ['login', 'a.aside', 'role=link[name="Forgot your password?"]', 'Forgot your password?', 'Trouble?'],
  ['login', 'li:nth-child(2) > a.nav', 'role=link[name="Pricing"]', 'Pricing', 'Plans'],
  ['table', 'input.find', 'role=searchbox[name="Search people"]', 'Search people', 'Filter'],
  ['table', 'button.add', 'role=button[name="Add person"]', 'Add person', 'New member'],
  [
    'table',
    'tr:nth-child(3) button.drop',
    'tr:has-text("Second entry") >> role=button[name="Delete"]',
    'Delete',
    'Remove',
  ],
  ['shop', 'select.order', 'role=combobox[name="Sort by"]', 'Sort by', 'Order'],
  [
    'shop',
    '.tile:nth-child(2) button.buy',
    '.tile:has-text("Desk lamp") >> role=button[name="Add to cart"]',
    'Add to cart',
    'Buy',
  ],
  ['shop', 'button.go', 'role=button[name="Checkout"]', 'Checkout', 'Pay now'],
  ['editor', 'button.bold', 'role=button[name="Bold"]', 'Bold', 'Strong'],
  ['editor', 'span.chip', 'text="Preview"', 'Preview', 'View'],
  ['editor', 'input.team', 'role=radio[name="My team"]', 'My team', 'Colleagues'],
  ['editor', 'button.send', 'form.post >> role=button[name="Send"]', 'Send', 'Publish'],
];

/** Each runs in the page, on the element `it`. `unit` is the element with its own label. */
const CHANGES = {
  renamed: `const walker = document.createTreeWalker(document.querySelector(it.closest('main') ? 'main' : 'header'), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) if (walker.currentNode.data.trim() === name) walker.currentNode.data = other;
    if (it.ariaLabel) it.ariaLabel = other;`,
  moved: `const home = it.closest('tr, .tile'), box = document.createElement(home?.localName === 'tr' ? 'td' : 'section');
    box.append(...(it.labels?.[0] && it.labels[0] !== unit ? [it.labels[0]] : []), unit);
    (home ?? document.querySelector('main')).prepend(box);`,
  restyled: `for (const each of document.querySelectorAll('[class]')) each.className = 'css-' + btoa(each.className).replace(/\\W/g, '');
    for (const each of document.querySelectorAll('button')) each.innerHTML = '<span>' + each.innerHTML + '</span>';`,
  removed: 'unit.remove();',
  'removed with its row': "(it.closest('tr, .tile, li, .row, form') ?? unit).remove();",
  'removed, and its row given to another': `const row = it.closest('tr, .tile');
    if (row) row.firstElementChild.textContent = 'Else'; else unit.remove();`,
  'removed, and its opposite put there': `if (it.matches('button:not([data-testid], .bold)')) it.textContent = name === 'Delete' ? 'Restore' : 'Discard changes'; else unit.remove();`,
  'removed, and another added': `unit.remove();
    document.querySelector('h1').insertAdjacentHTML('beforebegin', '<p>We use cookies <button class="btn">Accept</button> <a href="/more">Learn more</a> <input aria-label="Feedback"></p>');`,
};

const PATHS = [
  '//main/form/div[1]/input',
  '//main/form/div[2]/label/input',
  '//main/form/div[3]/label/input',
  '//main/form/div[4]/button[@class="btn primary"]',
  '//main/form/a',
  '//nav/ul/li[2]/a',
  '//main/div/input',
  '//main/div/button[contains(@class, "add")]',
  '//tr[3]/td[3]/button[2]',
  '//main/label/select',
  '//main/div/div[2]/button',
  '//main/button',
  '//main/div/button[contains(@class, "bold")]',
  '//main/div/span',
  '//fieldset/label[2]/input',
  '//main/form/button[2]',
];

export const changes = TARGETS.flatMap(([page, css, recorded, name, other], index) =>
  Object.entries(CHANGES).map(([kind, script]) => ({
    id: `${index}-${kind.replace(/\W+/g, '-')}`,
    kind,
    isRepairable: !kind.startsWith('removed'),
    selector: { moved: `xpath=${PATHS[index]}`, restyled: css }[kind] ?? recorded,
    before: PAGES[page],
    after: `${PAGES[page]}<script>{ const it = document.querySelector('${css}'), unit = it.closest('label') ?? it, [name, other] = ${JSON.stringify([name, other])};
    it.lang = 'x-it'; ${script} }</script>`,
  })),
);
