// Memory as proportional set size, which counts a page that several processes share only once. Linux only.
import fs from 'node:fs';

/** @typedef {{ tree_mib: number, own_mib: number }} Memory Some processes with all their descendants, and without them. */

const SAMPLE_MS = 250;

/** @type {(pid: number | string, file: string) => string} */
function proc(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    // A process may end between being listed and being read.
    if (['ENOENT', 'ESRCH'].includes(error.code)) return '';
    throw error;
  }
}

/** @type {(roots: number[]) => number[]} */
function descendants(roots) {
  const pids = fs.readdirSync('/proc').map(Number).filter(Boolean);
  const children = Map.groupBy(pids, (pid) => Number(/^PPid:\s+(\d+)/m.exec(proc(pid, 'status'))?.[1]));
  /** @type {(pid: number) => number[]} */
  const below = (pid) => (children.get(pid) ?? []).flatMap((child) => [child, ...below(child)]);
  return roots.flatMap(below);
}

/** @type {(pids: number[]) => number} */
const mib = (pids) =>
  pids.reduce((sum, pid) => sum + Number(/^Pss:\s+(\d+)/m.exec(proc(pid, 'smaps_rollup'))?.[1] ?? 0), 0) / 1024;

/** @type {(roots: number[]) => Memory} */
export function pss(roots) {
  const own = mib(roots);
  return { tree_mib: own + mib(descendants(roots)), own_mib: own };
}

/**
 * The highest figures seen until `ended` settles. Samples are sparse because each takes processor time from what is measured.
 * @type {(pid: number, ended: Promise<unknown>) => Promise<{ peak_tree_mib: number, peak_own_mib: number }>}
 */
export async function peakPss(pid, ended) {
  /** @type {Memory[]} */
  const samples = [];
  const timer = setInterval(() => samples.push(pss([pid])), SAMPLE_MS);
  await ended.finally(() => clearInterval(timer));
  return {
    peak_tree_mib: Math.max(...samples.map((it) => it.tree_mib)),
    peak_own_mib: Math.max(...samples.map((it) => it.own_mib)),
  };
}
