export interface Message {
  errorCode: string;
  message: string;
}

/** An answer in the API's error shape. Thrown while a request runs, it makes that request FAILED. */
export class Refusal extends Error {
  readonly status: number;
  readonly messages: Message[];

  constructor(status: number, errorCode: string, message: string, more: Message[] = []) {
    super(message);
    this.status = status;
    this.messages = [{ errorCode, message }, ...more];
  }
}

export const unexpectedError = '[VDC-5-0] An unexpected error occurred';

export const missing = (): Refusal => new Refusal(404, '309', 'Resource does not exist');
export const denied = (reason: string): Refusal => new Refusal(403, '451', `Access Denied: ${reason}`);
export const notAllowed = (): Refusal => new Refusal(405, '405', 'Method Not Allowed');
export const refused = (message: string): Refusal => new Refusal(422, '200', message);
export const invalid = (at: string, message: string): Refusal =>
  new Refusal(422, '100', `[${at}] ${message}`);
