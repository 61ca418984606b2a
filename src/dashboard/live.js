// The events of every process on the data folder, over a socket that picks up where it broke off.
import { token, withQuery } from './api.js';

const RETRY_MS = [200, 500, 1000, 2000];
/** A connection that dies without closing, as after sleep, is found by its silence. */
const PING_MS = 10_000;

/** @typedef {{ type: string, [field: string]: any }} Event */

/** Besides the server's events, `hear` gets `lost`, and `resync` when anything may have changed unseen. @param {(event: Event) => void} hear */
export function listen(hear) {
  let [since, failures] = [0, 0];
  const connect = () => {
    const url = new URL(
      withQuery('ws', { topics: 'all,processes', token: token(), since: since || null }),
      location.href,
    );
    const socket = new WebSocket(url.href.replace(/^http/, 'ws'));
    let isHeard = true;
    const lose = () => {
      clearInterval(pings);
      socket.onclose = socket.onmessage = null;
      socket.close();
      hear({ type: 'lost' });
      setTimeout(connect, RETRY_MS[failures++] ?? RETRY_MS.at(-1));
    };
    const pings = setInterval(() => {
      if (!isHeard || socket.readyState !== WebSocket.OPEN) return lose();
      isHeard = false;
      socket.send('{"command":"ping"}');
    }, PING_MS);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      [isHeard, failures, since] = [true, 0, event.seq ?? (since || event.latest)];
      hear(['subscribed', 'gap', 'processes_changed'].includes(event.type) ? { type: 'resync' } : event);
    };
  };
  connect();
}
