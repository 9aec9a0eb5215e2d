// Preloaded into a worker, this writes into each HTTP request when the worker made it. The clock
// is the machine's monotonic one, so the stamps of several processes can be compared.
const http = require('node:http');

const { request } = http;
http.request = (...args) =>
  request(...args).setHeader('x-sent-at-ms', Number(process.hrtime.bigint()) / 1e6);
