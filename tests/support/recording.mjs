// Records a session through MCP and replays the saved test through the command line.
import { equal } from 'node:assert/strict';
import { parse } from 'yaml';
import { site } from './site.mjs';
import { World } from './world.mjs';

export const PASSWORD = 'Cedar-Lamp-2210';

/** Starts a site with `routes`, a project with a short step timeout, and an MCP client. */
export async function startRecorder(t, routes, { settings = '', env = {} } = {}) {
  const world = new World(t, { 'rehearse.toml': `${settings}\n[run]\nstep_timeout = 1.5\n` });
  const web = await site(t, routes);
  const agent = await world.stdio([], env);
  const openSession = (path = '') => agent.open(web.url + path);
  /** Calls `rehearse run` with `args`, and asserts the exit code. */
  async function assertExitCode(expected, ...args) {
    const { code, text } = await world.cli(['run', ...args], env);
    equal(code, expected, text);
  }
  /** Saves the session of `page`. The result also has the parsed test. */
  async function savePage(page, input) {
    const saved = await page.save(input);
    if (saved.replay) equal(saved.replay.status, 'completed', JSON.stringify(saved, null, 1));
    return { ...saved, test: parse(world.read(saved.path)) };
  }
  /** Sends each piece of code as one call, and saves the session. */
  async function recordTest(calls, input) {
    const page = await openSession();
    for (const code of calls) await page.ok(code);
    const saved = await savePage(page, input);
    await page.stop();
    return saved;
  }
  return { world, web, agent, openSession, savePage, recordTest, assertExitCode };
}

export function sendHtml(response, html, status = 200, headers = {}) {
  response.writeHead(status, { 'content-type': 'text/html; charset=utf-8', ...headers }).end(html);
}

/** Returns the selectors of a test's top-level steps and assertions. */
export const listSelectors = ({ steps }) => steps.flatMap((step) => step.selector ?? step.assertion?.selector ?? []);

/** The routes of an app whose projects have a unique name, a slug and a number. `state` seeds bugs. */
export function createProjectApp(state = {}) {
  const projects = [];
  const toSlug = (name) => name.toLowerCase().replace(/\W+/g, '-');
  const renderRow = ({ id, name }) => `<tr><td>${id}<td><a href="/project?id=${id}">${name}</a>`;
  return {
    '/': '<form method=post action=/create><label>Name <input name=name></label><button>Create</button></form>',
    '/create'(request, response) {
      const name = new URLSearchParams(request.body).get('name');
      const isTaken = projects.some((project) => project.name === name) && !state.allowsDuplicates;
      if (isTaken) return sendHtml(response, '<p role=alert>Ya existe</p>', 422);
      const id = (state.firstId ?? 1) + projects.length;
      projects.push({ id, name, isListed: !state.dropsNewRows });
      sendHtml(response, '', 303, { location: state.hidesId ? '/done' : `/project?id=${id}#${toSlug(name)}` });
    },
    '/done': (_, response) =>
      sendHtml(response, `<main>Booking number ${projects.at(-1).id} <a href=/list>All</a></main>`),
    '/project'(_, response, url) {
      const { id, name } = projects.find((project) => project.id === Number(url.searchParams.get('id')));
      sendHtml(
        response,
        `<main><h1>${name}</h1><p id=code>Code ${name.toUpperCase()}</p>Project #${id} <a href=/list>All</a></main>`,
      );
    },
    '/list': (_, response) =>
      sendHtml(
        response,
        `<main><table>${projects
          .filter(({ isListed }) => isListed)
          .map(renderRow)
          .join('')}</table></main>`,
      ),
  };
}

/** The routes of an app with accounts. `state.signIns` lists each successful sign-in. */
export function createAccountApp(state) {
  const sessions = new Map();
  const passwords = { ada: PASSWORD, bob: 'Birch-Door-9034' };
  state.signIns = [];
  const form = `<form method=post action=/session><label>User <input name=user></label>
    <label>Password <input name=password type=password></label><button>Sign in</button></form>`;
  const getSessionId = (request) => /sid=(\w+)/.exec(request.headers.cookie)?.[1];
  const requireUser = (render) => (request, response) => {
    const session = sessions.get(getSessionId(request));
    if (!session) return sendHtml(response, form);
    const flash = session.isNew ? '<p role=status>Signed in successfully</p>' : '';
    session.isNew = false;
    const menu = '<nav><a href=/reports>Reports</a> <a href=/profile>Profile</a> <a href=/leave>Log out</a></nav>';
    sendHtml(response, `${menu}${flash}<main>${render(session.user)}</main>`);
  };
  return {
    '/': requireUser((user) => `Home of ${user}`),
    '/reports': requireUser((user) => `No reports for ${user}`),
    '/profile': requireUser(
      () => `<form method=post action=/password><label>New password <input name=next type=password></label>
        <label>Confirm <input name=again type=password></label><button>Update</button></form>`,
    ),
    '/password'(request, response) {
      const fields = new URLSearchParams(request.body);
      const isValid =
        fields.get('next') === fields.get('again') && /^(?=.*\d)(?=.*[A-Z]).{10,}$/.test(fields.get('next'));
      sendHtml(response, `<main>${isValid ? 'Password updated' : 'Password refused'}</main>`);
    },
    '/session'(request, response) {
      const fields = new URLSearchParams(request.body);
      const user = fields.get('user');
      if (passwords[user] !== fields.get('password')) return sendHtml(response, `<p role=alert>Try again</p>${form}`);
      const id = crypto.randomUUID().replaceAll('-', '');
      sessions.set(id, { user, isNew: true });
      state.signIns.push(user);
      sendHtml(response, '', 303, { location: '/', 'set-cookie': `sid=${id}` });
    },
    '/leave'(request, response) {
      sessions.delete(getSessionId(request));
      if (state.endsAllSessions) sessions.clear();
      sendHtml(response, '<h1>Goodbye</h1>');
    },
  };
}
