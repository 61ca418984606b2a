// A template, and the form that makes a test of it.
import { api, resource } from '../api.js';
import { form, input, loaded } from '../parts.js';
import { go, href } from '../place.js';
import { h } from '../shared/dom.js';

/** @typedef {{ name: string, description: string, default_value: unknown, required: boolean }} Variable */

/** @param {import('../parts.js').Context} context @param {string} id @param {() => import('../parts.js').Child} projectChoice @param {() => unknown} onCreated @returns {import('../parts.js').View} */
export function templateDetail(context, id, projectChoice, onCreated) {
  /** @type {ReturnType<typeof resource<{ name: string, description: string, dsl_template: string, variables: Variable[] }>>} */
  const template = resource(() => api(`GET /api/templates/${id}`), context.draw);
  /** @param {Record<string, string>} fields */
  const create = async ({ name, project, ...given }) => {
    const variables = Object.fromEntries(
      Object.entries(given)
        .filter(([, value]) => value)
        .map(([field, value]) => [field.slice(1), value]),
    );
    const made = await api(
      `POST /api/templates/${id}/instantiate`,
      {},
      { project_id: project, case_name: name, variables },
    );
    onCreated();
    go(href(['tests', made.case_id]));
  };
  const field = (/** @type {Variable} */ { name, description, default_value: usual, required }) =>
    h(
      'div.field',
      null,
      h('div', null, h('code', null, name), h('p.dim', null, description)),
      input(`$${name}`, name, {
        placeholder: String(usual ?? ''),
        required: required && usual === null,
        type: /password|secret|token/i.test(name) ? 'password' : 'text',
      }),
    );
  return {
    render: () =>
      loaded(template, ({ name, description, dsl_template: text, variables }) =>
        form(
          context,
          'form.sheet.narrow',
          create,
          h('div', null, h('h2', null, name), h('p.dim', null, description)),
          h('div.panel', null, h('pre', null, text)),
          variables.map(field),
          h(
            'div.row',
            null,
            input('name', 'Name of the test'),
            projectChoice(),
            h('button.primary', null, 'Create test'),
          ),
        ),
      ),
  };
}
