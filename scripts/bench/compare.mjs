// Takes figures from contestants in turn, and prints them side by side.
import { inspect } from 'node:util';

/** @typedef {Record<string, number>} Figures */
/** @typedef {{ name: string, flows: number, measure: () => Promise<Figures> }} Contestant `measure()` must finish `flows` whole flows. */

/** @type {<A, B>(object: Record<string, A>, change: (value: A, key: string) => B) => Record<string, B>} */
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
/** @type {(numbers: number[]) => number} */
const median = (numbers) => Math.round(numbers.toSorted((a, b) => a - b)[numbers.length >> 1]);

/**
 * Each contestant's medians. They take turns, round after round, and the app confirms that each did all its flows.
 * @type {(contestants: Contestant[], app: import('./apps.mjs').App, rounds: number) => Promise<Record<string, Figures>>}
 */
export async function compare(contestants, app, rounds) {
  /** @type {Record<string, Figures[]>} */
  const rows = Object.fromEntries(contestants.map(({ name }) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const { name, flows, measure } of contestants) {
      const before = await app.done();
      rows[name].push(await measure());
      const done = (await app.done()) - before;
      if (done !== flows) throw new Error(`${name} finished ${done} of ${flows} flows`);
    }
  }
  return mapValues(rows, (runs) => mapValues(runs[0], (_, key) => median(runs.map((run) => run[key]))));
}

/**
 * Prints each figure with its ratio to the same figure in Rehearse's first row.
 * @type {(table: Record<string, Figures>) => void}
 */
export function print(table) {
  const base = Object.entries(table).find(([name]) => name.startsWith('rehearse'))?.[1];
  /** @type {(figure: number, key: string) => object} An object, because console.table puts a string in quotes. */
  const withRatio = (figure, key) => ({ [inspect.custom]: () => `${figure} (${(figure / base[key]).toFixed(2)}x)` });
  console.table(mapValues(table, (row) => (base && row !== base ? mapValues(row, withRatio) : row)));
}
