// The frame around every view: navigation, signing in, the connection and messages.
import { api, keepToken, resource } from './api.js';
import { listen } from './live.js';
import { empty, folderName, form, input, loaded, slot } from './parts.js';
import { go, href, place } from './place.js';
import { h, patch } from './shared/dom.js';
import { ask, askView } from './views/ask.js';
import { runsView } from './views/runs.js';
import { readSessions, sessionsView } from './views/sessions.js';
import { systemView } from './views/system.js';
import { testsView } from './views/tests.js';
import { trendsView } from './views/trends.js';

/** @type {Record<string, [string, (context: import('./parts.js').Context) => import('./parts.js').View]>} */
const VIEWS = {
  runs: ['Runs', runsView],
  sessions: ['Sessions', sessionsView],
  tests: ['Tests', testsView],
  trends: ['Trends', trendsView],
  system: ['System', systemView],
  ask: ['Ask', askView],
};
const THEME = 'rehearse-theme';
const NOTE_MS = 6000;

const given = new URLSearchParams(location.search).get('token');
if (given) {
  keepToken(given);
  history.replaceState(null, '', location.pathname + location.hash);
}

const state = { isSignedOut: false, isLost: false, isDue: false, note: '', isError: false, noteTimer: 0 };
/** @type {ReturnType<typeof resource<import('./parts.js').Processes>>} */
const processes = resource(
  () => api('GET /api/processes'),
  () => {
    sessions.refresh();
    draw();
  },
);
const sessions = resource(async () => processes.data && readSessions(processes.data), draw);
/** @type {import('./parts.js').Context} */
const context = {
  draw,
  signal: new AbortController().signal,
  attempt,
  sessions,
  processes: () => /** @type {import('./parts.js').Processes} */ (processes.data),
};
const view = slot(context);

/** An error stays until it is dismissed. @param {string} note @param {boolean} isError */
function tell(note, isError) {
  clearTimeout(state.noteTimer);
  Object.assign(state, { note, isError, noteTimer: isError || !note ? 0 : setTimeout(() => tell('', false), NOTE_MS) });
  draw();
}

/** @param {() => Promise<unknown>} work */
async function attempt(work) {
  await work().then(
    (note) => tell(typeof note === 'string' ? note : '', false),
    (error) => tell(error.message, true),
  );
}

function switchTheme() {
  const isDark =
    (localStorage.getItem(THEME) ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
  localStorage.setItem(THEME, isDark ? 'light' : 'dark');
  draw();
}

/** @returns {import('./parts.js').Child} */
function signIn() {
  const enter = async (/** @type {Record<string, string>} */ fields) => {
    keepToken(fields.token);
    await api('GET /api/processes').catch(() => Promise.reject(new Error("That is not this server's token.")));
    location.reload();
  };
  const advice = [
    'Open the link that ',
    h('code', null, 'rehearse ui'),
    " prints, or paste the server's token: ",
    h('code', null, 'REHEARSE_TOKEN'),
    ', or the file ',
    h('code', null, 'token'),
    ' in the data folder.',
  ];
  return empty(
    'Sign in',
    advice,
    form(
      context,
      'form.row',
      enter,
      input('token', 'Token', { type: 'password' }),
      h('button.primary', null, 'Sign in'),
    ),
  );
}

/** @param {string} current @returns {import('./parts.js').Child} */
function navigation(current) {
  const open = sessions.data?.all.filter(({ kind, locator }) => kind !== 'test' || locator) ?? [];
  const isAsking = open.some(({ question, locator }) => question || locator);
  const submit = async (/** @type {Record<string, string>} */ { prompt }, /** @type {HTMLFormElement} */ box) => {
    box.reset();
    go(href(['ask']));
    await ask(prompt, draw);
  };
  return [
    h(
      'nav.tabs',
      { 'aria-label': 'Views' },
      Object.entries(VIEWS).map(([name, [title]]) =>
        h(
          'a',
          { key: name, href: href([name]), 'aria-current': name === current },
          title,
          name === 'sessions' &&
            open.length > 0 &&
            h('span.badge', { class: isAsking && 'warn', 'aria-hidden': true }, open.length, isAsking && ' ?'),
        ),
      ),
    ),
    form(
      context,
      'form.ask',
      submit,
      input('prompt', 'Ask', { placeholder: 'Ask, or give a command  ( / )', maxlength: 500 }),
    ),
  ];
}

function render() {
  state.isDue = false;
  const [wanted = 'runs'] = place().path;
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : 'runs';
  const project = processes.data ? folderName(processes.data.workspace) : '';
  document.title = [VIEWS[name][0], project, 'Rehearse'].filter(Boolean).join(' · ');
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? '';
  patch(document.body, [
    h(
      'header.top',
      null,
      h(
        'div.brand',
        null,
        h('img', { src: 'assets/icon.svg', alt: '' }),
        h('h1', null, 'Rehearse'),
        h('span.dim', { title: processes.data?.workspace }, project),
      ),
      state.isSignedOut ? h('span.grow') : navigation(name),
      h(
        'button.plain',
        { 'aria-label': 'Switch between light and dark', title: 'Light or dark', onclick: switchTheme },
        '◐',
      ),
    ),
    state.isLost &&
      !state.isSignedOut &&
      h('p.lost.notice', { role: 'status' }, 'The connection is lost. Trying again…'),
    h('main', { key: name }, state.isSignedOut ? signIn() : loaded(processes, () => view.show(name, VIEWS[name][1]))),
    state.note &&
      h(
        'div.toast',
        { role: state.isError ? 'alert' : 'status' },
        h('span', null, state.note),
        h('button', { 'aria-label': 'Dismiss', onclick: () => tell('', false) }, '✕'),
      ),
  ]);
}

function draw() {
  if (!state.isDue) requestAnimationFrame(render);
  state.isDue = true;
}

addEventListener('signedout', () => {
  state.isSignedOut = true;
  draw();
});
addEventListener('hashchange', () => {
  view.current?.moved?.();
  render();
});
addEventListener('keydown', (event) => {
  if (event.defaultPrevented) return;
  if (event.key === 'Escape') tell('', false);
  if (event.key === '/' && !(/** @type {Element} */ (event.target).matches('input, textarea, select'))) {
    event.preventDefault();
    /** @type {HTMLElement | null} */ (document.querySelector('.ask input'))?.focus();
  }
});
listen((event) => {
  if (['lost', 'resync'].includes(event.type)) {
    state.isLost = event.type === 'lost';
    // After a loss, this tells a server that is back with another token from one that is down.
    processes.refresh();
  }
  if (event.type.startsWith('session_') || event.type === 'status_update') sessions.refresh();
  view.current?.hear?.(event);
});
// A task that begins to ask sends no event.
setInterval(
  () => document.hidden || !(sessions.data?.all.length || sessions.data?.silent.length) || sessions.refresh(),
  1000,
);
render();
