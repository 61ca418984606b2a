// One run, as it happens, with what can be done to it.
import { api, blobs, promptly, resource } from '../api.js';
import { action, loaded } from '../parts.js';
import { go, href, place } from '../place.js';
import { h } from '../shared/dom.js';
import { runView } from '../shared/run.js';

const OPEN = ['pending', 'running', 'paused'];

/** Starts tests, and shows the first. @param {Record<string, unknown>} wanted @param {string} [process] */
export async function start(wanted, process) {
  const { runs } = await api('POST /api/runs', { process }, wanted);
  go(href(['runs', runs[0].execution_id]));
}

/** @param {import('../parts.js').Context} context @param {string} id @returns {import('../parts.js').View} */
export function runDetail(context, id) {
  let [owner, current, isSilent] = ['', '', false];
  /** The processes of a project, this one first. @param {string | undefined} workspace */
  const processesOf = (workspace) => {
    const { own, processes } = context.processes();
    return processes
      .filter(({ project }) => project === workspace)
      .sort((a, b) => Number(b.id === own) - Number(a.id === own));
  };
  /** @type {ReturnType<typeof resource<import('../shared/run.js').Run>>} */
  const run = resource(async () => {
    isSilent = false;
    const read = async (/** @type {string} */ process) => {
      const reading = api(`GET /api/runs/${id}`, { process });
      const reply = await (process ? promptly(reading) : reading);
      if (reply !== 'silent') return reply;
      isSilent = true;
      reading.then(run.refresh, () => {});
      throw new Error('it does not answer');
    };
    const first = await read(owner).catch(() => read((owner = '')));
    if (first.is_live || !OPEN.includes(first.outcome)) return first;
    // Only the process that runs it has its steps so far.
    const others = processesOf(first.workspace).map(async (process) => {
      const theirs = await read(process.id);
      if (!theirs.is_live) throw new Error('it is not there');
      owner = process.id;
      return theirs;
    });
    return Promise.any(others).catch(() => first);
  }, context.draw);
  const view = runView(context.draw, blobs(context.draw, context.signal));

  /** @param {import('../shared/run.js').Run} shown @returns {{ actions: import('../parts.js').Child, repair?: import('../parts.js').Child }} */
  const actionsOn = ({ outcome, status, file, workspace, case_id: caseId, project_id: suite, run_id: runId }) => {
    if (OPEN.includes(outcome)) {
      const actions = [
        outcome !== 'pending' &&
          h(
            'a.button',
            { href: href(['sessions', id]) },
            { paused_waiting_for_ai: 'Pick the element', paused: 'Use the page' }[status] ?? 'Watch live',
          ),
        status === 'paused' &&
          action(context, 'Continue', () => api(`POST /api/execution/${id}/continue`, { process: owner }), {
            class: 'primary',
          }),
        action(context, 'Stop', () => api(`POST /api/execution/stop/${id}`, { process: owner })),
        runId !== id && action(context, 'Stop all', () => api(`POST /api/execution/stop/${runId}`, { process: owner })),
      ];
      return { actions };
    }
    const process = processesOf(workspace).find(({ command }) => command !== 'run')?.id;
    if (!process) return { actions: h('span.dim', null, `To run it again, start Rehearse in ${workspace}`) };
    if (!file)
      return {
        actions:
          suite &&
          action(context, 'Rerun', () =>
            api('POST /api/run-tests', { process }, { suites: [suite] }).then(() => go(href(['runs']))),
          ),
      };
    const again = (/** @type {object} */ how) => () => start({ tests: [file], ...how }, process);
    const repair = () =>
      api(`POST /api/execution/${id}/repair`, { process }).then(({ message }) => {
        go(href(['runs']));
        return message;
      });
    return {
      actions: [
        workspace === context.processes().workspace && h('a.button', { href: href(['tests', caseId]) }, 'Edit'),
        action(context, 'Step through', again({ step: true })),
        action(context, 'Rerun with video', again({ video: true })),
        action(context, 'Rerun', again({})),
      ],
      repair: action(context, 'Accept repair', repair, {
        class: 'primary',
        title: 'The file changes only if a replay passes',
      }),
    };
  };

  return {
    hear(event) {
      const isOwn = event.execution_id === id;
      if (isOwn && ['step_start', 'step_update'].includes(event.type))
        current = event.type === 'step_start' ? event.step.description : '';
      if (isOwn || event.type === 'resync') run.refresh();
    },
    render: () =>
      loaded(run, (shown) => {
        const { query } = place();
        const choose = (/** @type {number} */ index) =>
          location.replace(href(['runs', id], { ...query, step: index + 1 }));
        const step = query.step ? Number(query.step) - 1 : undefined;
        return [
          isSilent &&
            !shown.is_live &&
            OPEN.includes(shown.outcome) &&
            h('p.notice', null, 'The process that runs it does not answer. It may be suspended.'),
          shown.question && h('p.notice', null, `It is waiting for someone to point out: ${shown.question}`),
          view(shown, {
            ...actionsOn(shown),
            current: shown.outcome === 'running' ? current || 'In progress' : '',
            step,
            choose,
          }),
        ];
      }),
  };
}
