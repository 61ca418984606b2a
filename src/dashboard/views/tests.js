// This project's tests and the templates, beside the one that is chosen.
import { api, resource } from '../api.js';
import { action, empty, form, input, loaded, search, slot } from '../parts.js';
import { go, href, place } from '../place.js';
import { arrowKeys, h } from '../shared/dom.js';
import { count, mark } from '../shared/format.js';
import { editor } from './editor.js';
import { start } from './run.js';
import { templateDetail } from './template.js';

/** @typedef {{ id: string, name: string, relative_path: string, step_count: number, error?: string }} Case */
/** @typedef {{ id: string, name: string, cases: Case[] }} Project */

/** More are reached by searching. */
const MOST_SHOWN = 300;
const FIRST_STEPS =
  'steps:\n  - {action: navigate, url: /}\n  - {action: assert, assertion: {type: element_visible, selector: h1}}\n';

/** @param {Project[]} projects @returns {import('../parts.js').Child} */
export function projectChoice(projects) {
  const others = projects.filter(({ id }) => id !== 'default');
  return h(
    'select',
    { name: 'project', 'aria-label': 'Project', hidden: !others.length },
    h('option', { value: 'default' }, 'No project'),
    others.map(({ id, name }) => h('option', { value: id }, name)),
  );
}

/** @param {import('../parts.js').Context} context @returns {import('../parts.js').View} */
export function testsView(context) {
  /** @type {ReturnType<typeof resource<{ projects: Project[], templates: { id: string, name: string, description: string }[] }>>} */
  const library = resource(async () => {
    const [all, templates] = await Promise.all([api('GET /api/projects'), api('GET /api/templates')]);
    const withCases = async (/** @type {Project} */ project) => {
      const cases = /** @type {Case[]} */ (await api(`GET /api/cases/project/${project.id}`));
      return { ...project, cases: cases.sort((a, b) => a.relative_path.localeCompare(b.relative_path)) };
    };
    return { projects: await Promise.all(all.map(withCases)), templates };
  }, context.draw);
  const detail = slot(context);
  addEventListener('focus', library.refresh, { signal: context.signal });

  /** @param {Record<string, string>} fields */
  const create = async ({ name, project }) => {
    const { id } = await api(
      `POST /api/cases/project/${project}`,
      {},
      { name, dsl_content: `meta: {name: ${JSON.stringify(name)}}\n${FIRST_STEPS}` },
    );
    library.refresh();
    go(href(['tests', id]));
  };
  /** @param {Record<string, string>} fields @param {HTMLFormElement} box */
  const createProject = async ({ name }, box) => {
    await api('POST /api/projects', {}, { name, target_type: 'web' });
    box.reset();
    library.refresh();
  };
  /** @type {import('../parts.js').View} */
  const beginning = {
    render: () =>
      empty(
        'Add a test',
        [
          'Start from a few lines of YAML here, fill in a template, ',
          h('a', { href: href(['sessions']) }, 'record one'),
          ', or ask your agent to try a flow and save it.',
        ],
        [
          form(
            context,
            'form.row',
            create,
            input('name', 'Name of the test'),
            projectChoice(library.data?.projects ?? []),
            h('button.primary', null, 'Create test'),
          ),
          form(
            context,
            'form.row',
            createProject,
            input('name', 'Name of a project, to group tests'),
            h('button', null, 'Create project'),
          ),
        ],
      ),
  };

  return {
    hear(event) {
      if (['file_change', 'resync'].includes(event.type)) library.refresh();
      detail.current?.hear?.(event);
    },
    render: () =>
      loaded(library, ({ projects, templates }) => {
        const {
          path: [, id, templateId],
          query,
        } = place();
        const matches = (/** @type {string[]} */ ...texts) =>
          texts
            .join(' ')
            .toLowerCase()
            .includes((query.search ?? '').toLowerCase());
        /** @param {string[]} path @param {import('../parts.js').Child} sign @param {string} name @param {string} under @param {string} [aside] */
        const item = (path, sign, name, under, aside) =>
          h(
            'a.item',
            {
              key: path.join(),
              href: href(['tests', ...path], query),
              'aria-current': path.at(-1) === (templateId ?? id),
            },
            sign || h('span'),
            h('span.name', null, name),
            h('span.dim', null, aside),
            h('span.dim.under', null, under),
          );
        const group = (/** @type {Project} */ { id: projectId, name, cases }) => {
          const found = cases.filter((each) => matches(each.name, each.relative_path));
          const title = projectId === 'default' ? 'Tests' : name;
          return [
            h(
              'div.group.row',
              { key: projectId },
              h('h3.grow.clip', null, title),
              found.length > 0 &&
                action(context, 'Run', () => start({ tests: found.map((each) => each.relative_path) }), {
                  class: 'plain',
                  'aria-label': `Run ${title}`,
                }),
            ),
            ...found
              .slice(0, MOST_SHOWN)
              .map((each) =>
                item(
                  [each.id],
                  each.error && mark('failed'),
                  each.name,
                  each.error ?? each.relative_path,
                  count(each.step_count, 'step'),
                ),
              ),
            found.length > MOST_SHOWN &&
              h('p.group.dim', null, `Search to see the other ${found.length - MOST_SHOWN}.`),
          ];
        };
        /** @param {import('../parts.js').Context} inner */
        const make = (inner) => {
          if (templateId)
            return templateDetail(
              inner,
              templateId,
              () => projectChoice(library.data?.projects ?? []),
              library.refresh,
            );
          return id && id !== 'new' ? editor(inner, id, library.refresh) : beginning;
        };
        return [
          h(
            'div.bar.row',
            null,
            search('Search tests'),
            h('span.grow'),
            h('a.button', { href: href(['tests', 'new']) }, 'New test'),
          ),
          h(
            'div.split',
            { class: id && 'chosen' },
            h(
              'nav.list',
              { 'aria-label': 'Tests', onkeydown: arrowKeys('.item') },
              projects.map(group),
              h('div.group', { key: 'templates' }, h('h3', null, 'Templates')),
              templates
                .filter(({ name }) => matches(name))
                .map((each) => item(['template', each.id], null, each.name, each.description)),
            ),
            h(
              'div.detail',
              { key: `${id}/${templateId}` },
              h('a.back', { href: href(['tests'], query) }, '← All tests'),
              detail.show(`${id}/${templateId}`, make),
            ),
          ),
        ];
      }),
  };
}
