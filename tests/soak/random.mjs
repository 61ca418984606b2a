// Random choices that a seed repeats.
import { createHash } from 'node:crypto';

/** Each `purpose` has a stream of its own, so that the timing of one does not change another's choices. */
export function random(seed, purpose) {
  let drawn = 0;
  const fraction = () => createHash('sha256').update(`${seed} ${purpose} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
  return {
    pick: (list) => list[Math.floor(fraction() * list.length)],
    shuffle: (list) =>
      list
        .map((item) => [fraction(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
