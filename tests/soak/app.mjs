// The app under test, which is also the witness of what each run and session really did.
import { site } from '../support/site.mjs';
import { check, go, see, sh } from '../support/world.mjs';

const FORM = `<h1>Order</h1><input id="nonce"><button>Save</button><p></p><script>
  document.querySelector('button').onclick = async () => {
    document.querySelector('p').textContent = await (await fetch('/save?nonce=' + nonce.value, { method: 'POST' })).text();
  };
</script>`;
const PAGES = { '/form': FORM, '/save': 'Saved', '/receipt': '<h1>Thanks</h1>' };

export async function app(t) {
  const visits = new Set();
  const route = (html) => (_, reply, url) => {
    visits.add(url.pathname + url.search);
    reply.writeHead(200, { 'content-type': 'text/html' }).end(html);
  };
  const { url } = await site(t, Object.fromEntries(Object.entries(PAGES).map(([name, html]) => [name, route(html)])));
  const at = (page, nonce = '${nonce}') => `${url}${page}?nonce=${nonce}`;
  const open = go(at('/form'));
  return {
    at,
    missed: (nonce) => Object.keys(PAGES).filter((page) => !visits.has(`${page}?nonce=${nonce}`)),
    code: (nonce) =>
      `I.fillField('#nonce', '${nonce}'); I.click('Save'); I.see('Saved', 'p'); I.amOnPage('${at('/receipt', nonce)}')`,
    /** Only `sound` can pass. */
    tests: {
      sound: [
        open,
        { action: 'type', selector: '#nonce', text: '${nonce}' },
        { action: 'click', selector: 'button' },
        see('Saved', 'p'),
        go(at('/receipt')),
      ],
      'wrong text': [open, check('element_contains_text', 'Refund', { selector: 'h1', timeout: 0.3 })],
      // A dead tab shows nothing, which must not count as hidden.
      'never hidden': [open, check('element_hidden', undefined, { selector: 'h1', timeout: 1 })],
      'bad command': [open, sh('sleep 600 >/dev/null 2>&1 & exit 1')],
    },
  };
}
