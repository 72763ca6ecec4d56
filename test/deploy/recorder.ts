import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** A proxy in front of moto that notes each call as IAM would see it: an action, and a resource's ARN. */
export async function startRecorder(endpoint, arnOf) {
  const calls = new Set();
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    calls.add(describeCall(request.headers['x-amz-target'], body.toString(), arnOf));
    const { host, connection, ...headers } = request.headers;
    const answer = await fetch(endpoint + request.url, { method: request.method, headers, body });
    response
      .writeHead(answer.status, Object.fromEntries(answer.headers))
      .end(Buffer.from(await answer.arrayBuffer()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    calls,
    env: { AWS_ENDPOINT_URL: `http://127.0.0.1:${server.address().port}` },
    stop: () => server.close(),
  };
}

function describeCall(target, body, arnOf) {
  if (!target) {
    const form = new URLSearchParams(body);
    return `cloudformation:${form.get('Action')} ${arnOf(form.get('StackName'))}`;
  }
  const [service, operation] = target.split('.');
  const { TableName, IndexName, QueueUrl } = JSON.parse(body);
  // IAM has no actions of its own for SQS's batch calls.
  if (service === 'AmazonSQS') return `sqs:${operation.replace(/Batch$/, '')} ${arnOf(QueueUrl)}`;
  return `dynamodb:${operation} ${arnOf(TableName)}${IndexName ? `/index/${IndexName}` : ''}`;
}
