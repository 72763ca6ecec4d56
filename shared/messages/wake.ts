/** The engine's one internal message. It is only a hint: lost, repeated or forged, it changes no outcome. */
export function wakeMessage(id: string): string {
  return sqsJson({ type: 'wake', version: 1, workflow_id: id });
}

/** SQS takes XML's characters only, and `JSON.stringify` leaves two others unescaped. */
export function sqsJson(value: object): string {
  return JSON.stringify(value).replace(/[\uFFFE\uFFFF]/g, (char) => `\\u${char.charCodeAt(0).toString(16)}`);
}
