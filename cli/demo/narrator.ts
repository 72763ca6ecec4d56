import type { LogLine } from '../../shared/runtime/ports.js';
import { formatLine, isUneventfulSweep } from '../output/log-line.js';
import { colour, print, printJson, span } from '../output/terminal.js';

/** Tells the demo's story from the engine's log lines, and lets the demo wait for one. */
export class Narrator {
  readonly #lines: LogLine[] = [];
  #onLine = (): void => undefined;
  #sceneStart = Date.now();

  constructor(private readonly json: boolean) {}

  readonly log = (line: LogLine): void => {
    this.#lines.push(line);
    this.#onLine();
    if (this.json) printJson(line);
    else if (!isUneventfulSweep(line)) this.#tell(sentenceFor(line));
  };

  async heard(workflowId: string, event: string): Promise<void> {
    while (!this.#lines.some((line) => line.workflow_id === workflowId && line.event === event)) {
      await new Promise<void>((resolve) => (this.#onLine = resolve));
    }
  }

  scene(title: string): void {
    this.#sceneStart = Date.now();
    this.say(`\n${colour.bold(title)}`);
  }

  /** Something that the demo did, or found when it looked. */
  note(text: string): void {
    if (!this.json) this.#tell(colour.dim(text));
  }

  say(text: string): void {
    if (!this.json) print(text);
  }

  #tell(text: string): void {
    print(`  ${colour.dim(`${((Date.now() - this.#sceneStart) / 1000).toFixed(1)}s`)}  ${text}`);
  }
}

function sentenceFor(line: LogLine): string {
  const field = (name: string): string => String(line[name]);
  switch (line.event) {
    case 'workflow_started':
      return `${field('workflow_id')} started, with ${span(Date.parse(field('deadline_at')) - Date.parse(line.timestamp))} left`;
    case 'workflow_waiting':
      return colour.yellow(`waiting for the signal "${field('signal')}"`);
    case 'user_log':
      return field('message');
    case 'step_failed':
      return `step "${field('step')}" stopped: ${field('error')}`;
    case 'workflow_completed':
      return colour.green('completed');
    case 'workflow_deadline_exceeded':
      return colour.red(
        `${field('error')} at "${field('step')}", seen by the ${field('detected_by')} after ${span(Number(line.late_ms))}`,
      );
    case 'sweep_finished':
      return `the sweep checked ${field('checked')} and expired ${field('expired')}`;
    default:
      return formatLine(line);
  }
}
