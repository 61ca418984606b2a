// What /proc says about processes, any of which may end at any moment.
import fs from 'node:fs';
import { processes } from '../support/world.mjs';

function read(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export function descendants(ancestor) {
  const all = processes().map((it) => ({ ...it, parent: Number(/^PPid:\s+(\d+)/m.exec(read(it.pid, 'status'))?.[1]) }));
  const below = (pid) => all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...below(child.pid)]);
  return below(ancestor);
}

/** Orphans too. Chromium overwrites its environment, so its processes are found by their group. */
export function inhabitants(world) {
  const others = processes().filter(({ pid, command }) => (command + read(pid, 'environ')).includes(world.tmp));
  return [...world.browsers(), ...others];
}

export const hasFileLimit = (pid) => /^Max file size\s+0 /m.test(read(pid, 'limits'));

/** Those that a client keeps alive are no leak. One that the client has closed is no longer established. */
function liveConnections(pid, port) {
  const ESTABLISHED = '01';
  const sockets = read(pid, 'net/tcp')
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.trim().split(/\s+/));
  return sockets.filter(([, local, , state]) => state === ESTABLISHED && parseInt(local.split(':')[1], 16) === port)
    .length;
}

export const usage = ({ pid, url }) => ({
  fds: fs.readdirSync(`/proc/${pid}/fd`).length - liveConnections(pid, Number(new URL(url).port)),
  mib: Math.round(/^Pss:\s+(\d+)/m.exec(read(pid, 'smaps_rollup'))[1] / 102.4) / 10,
  processes: descendants(pid).length,
});

/** Whether it was still there to be killed. */
export function kill(pid) {
  try {
    return process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code === 'ESRCH') return false;
    throw error;
  }
}
