// A small app with a login, for task sessions.
import { site } from './site.mjs';
import { World } from './world.mjs';

export const PASSWORD = 'c0rrect-horse';

export async function accounts(t, settings = '') {
  const html = (reply, body) => reply.writeHead(200, { 'content-type': 'text/html' }).end(`<!doctype html>${body}`);
  const web = await site(t, {
    '/': (request, reply) =>
      html(
        reply,
        request.headers.cookie?.includes('in=1')
          ? `<h1>Welcome</h1><input aria-label="Note"><button onclick="out.textContent = 'Saved ' + previousSibling.value">Save</button><p id="out"></p><a href="${web.other}/outside">Partner</a>`
          : '<h1>Notes</h1><a href="/login">Sign in</a>',
      ),
    '/login': (request, reply) => {
      const given = new URLSearchParams(request.body);
      if (given.get('email') === 'a@example.com' && given.get('password') === PASSWORD)
        return reply.writeHead(303, { location: '/', 'set-cookie': 'in=1' }).end();
      return html(
        reply,
        `<input aria-label="Search"><form method="post">${request.body && '<p>Wrong password</p>'}<label>Email <input name="email"></label>
        <label>Password <input name="password" type="password"></label><button>Continue</button></form><a href="/help">Continue</a>`,
      );
    },
    '/outside': '<h1>Elsewhere</h1>',
  });
  return Object.assign(new World(t, { 'rehearse.toml': `${settings}\n[run]\nstep_timeout = 1\n` }), { web });
}

export const SIGN_IN = `Go to /login. Type 'a@example.com' in the email field\nType '${PASSWORD}' in the password field, then click the Continue button.`;
