// The HTML report: the runs that its file holds, and the view of one.
import { arrowKeys, h, patch } from './shared/dom.js';
import { runRow, runView } from './shared/run.js';

/** @type {import('./shared/run.js').Run[]} */
const runs = JSON.parse(document.getElementById('runs')?.textContent ?? '[]');
const views = runs.map(() => runView(drawReport, (link) => link));

function drawReport() {
  const [test = 0, step] = location.hash.slice(1).split('/').filter(Boolean).map(Number);
  patch(/** @type {Element} */ (document.querySelector('main')), [
    h(
      'div.split',
      null,
      h(
        'nav.list',
        { 'aria-label': 'Tests', onkeydown: arrowKeys('a') },
        runs.map((run, index) => runRow(run, { href: `#${index}`, 'aria-current': index === test })),
      ),
      h(
        'div.detail',
        { key: test },
        views[test]?.(runs[test], { step, choose: (index) => location.replace(`#${test}/${index}`) }),
      ),
    ),
  ]);
}

addEventListener('hashchange', drawReport);
drawReport();
