import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort, LOOPBACK } from '../../support';

/** Passes connections on to a local server. Frozen, it keeps them open and carries nothing. */
export async function startRelay(targetHost: string) {
  const sockets = new Set<Socket>();
  let frozen = false;
  const carry = (from: Socket, to: Socket) => {
    sockets.add(from);
    from.on('data', (bytes) => to.write(bytes));
    from.on('error', () => to.destroy()).on('close', () => to.destroy());
    if (frozen) from.pause();
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect(Number(targetHost.split(':')[1]), LOOPBACK);
    carry(client, upstream);
    carry(upstream, client);
  });
  const port = await freePort();
  await once(server.listen(port, LOOPBACK), 'listening');
  return {
    host: `${LOOPBACK}:${port}`,
    freeze({ newConnections = true } = {}) {
      frozen = newConnections;
      for (const socket of sockets) socket.pause();
    },
    thaw() {
      frozen = false;
      for (const socket of sockets) socket.resume();
    },
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
