// `rehearse tunnel`, on the server's data folder.
import { equal } from 'node:assert/strict';
import { until } from '../support/world.mjs';
import { inTime } from './connection.mjs';

export async function tunnel({ world, service, tunnels }, app) {
  const child = world.spawn(['tunnel']);
  const beats = () => service.to('POST /vibe-qa/ws-url');
  const works = async () => {
    const before = beats().length;
    const { body } = await until(() => beats()[before]);
    equal(await inTime('a page through the tunnel', tunnels.read(body.ws_url, app.at('/receipt', 'tunnel'))), 'Thanks');
  };
  const downs = () => child.out.split('tunnel is down').length;
  await until(() => beats().length);
  return {
    async killRelay() {
      const before = downs();
      await tunnels.stop();
      await until(() => downs() > before);
      await tunnels.start();
      await works();
    },
    async stop() {
      child.kill('SIGINT');
      return (await child.done).code;
    },
  };
}
