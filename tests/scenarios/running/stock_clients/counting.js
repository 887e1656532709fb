// Counts, publishes and pops with ioredis's defaults until its input ends, and prints what it was told.
const Redis = require("ioredis");

const errors = [];
const connect = () =>
  new Redis(process.env.URL)
    .on("error", (error) => errors.push(String(error)))
    .on("reconnecting", () => errors.push("reconnecting"));

async function main() {
  const [client, subscriber, worker] = [connect(), connect(), connect()];
  let [running, sent, heard, popped] = [true, 0, 0, 0];
  process.stdin.on("end", () => (running = false)).resume();
  client.defineCommand("raise", { numberOfKeys: 1, lua: "return redis.call('INCR', KEYS[1])" });
  await subscriber.subscribe("ioredis");
  subscriber.on("message", (_, text) => Number(text) === ++heard || errors.push(`heard ${text} as ${heard}`));
  const working = (async () => {
    for (let job; (job = (await worker.blpop("ioredis:jobs", 0))[1]) !== "end"; ) {
      if (Number(job) !== ++popped) errors.push(`popped ${job} as ${popped}`);
    }
  })();
  console.log("ready");
  while (running) {
    const [[, count]] = await client.multi().raise("ioredis:count").rpush("ioredis:jobs", ++sent).exec();
    if (count !== sent) errors.push(`counted ${count} as ${sent}`);
    await client.publish("ioredis", sent);
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  await client.rpush("ioredis:jobs", "end");
  await Promise.all([working, subscriber.ping()]);
  console.log(JSON.stringify({ sent, heard, popped, errors: errors.slice(0, 5) }));
  process.exit(0);
}

main();
