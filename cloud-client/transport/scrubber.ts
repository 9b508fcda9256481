const redactedText = '[redacted]';
const secretField = /("(?:imagePassword|userData|password)"\s*:\s*")(?:[^"\\]|\\.)*/g;
/** User data or a token that is cut short, or that another process sent. */
const longBase64 = /[A-Za-z0-9+/]{64,}={0,2}/g;
const mostRememberedCharacters = 2_000_000;
const longestMessage = 2000;

/** Blanks the secret fields of a JSON text, which stays valid JSON. */
export function redactFields(json: string): string {
  return json.replace(secretField, `$1${redactedText}`);
}

/** Takes secrets out of what the API says, since its messages can quote what was sent. */
export class Scrubber {
  readonly #credentials: () => string[];
  readonly #sent = new Set<string>();
  #sentCharacters = 0;

  constructor(credentials: () => string[]) {
    this.#credentials = credentials;
  }

  /** A request can fail long after it was sent, so its secrets are kept until newer ones crowd them out. */
  remember(secret: string): void {
    if (secret === '') return;
    if (!this.#sent.delete(secret)) this.#sentCharacters += secret.length;
    this.#sent.add(secret);
    for (const oldest of this.#sent) {
      if (this.#sentCharacters <= mostRememberedCharacters || oldest === secret) break;
      this.#sent.delete(oldest);
      this.#sentCharacters -= oldest.length;
    }
  }

  /** The text as one bounded line without secrets. */
  scrub(text: string): string {
    const longestFirst = [...this.#credentials(), ...this.#sent].sort((a, b) => b.length - a.length);
    let clean = text;
    for (const secret of longestFirst) {
      if (secret.length <= clean.length)
        clean = blank(blank(clean, secret), JSON.stringify(secret).slice(1, -1));
    }
    return redactFields(clean.slice(0, longestMessage))
      .replace(longBase64, redactedText)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim();
  }
}

/** A very short secret counts only as a whole word; blanking it inside words would spell it out. */
function blank(text: string, secret: string): string {
  return text.replaceAll(secret, (_, at: number) => {
    const insideWord = /[a-z]/i.test(text.charAt(at - 1) + text.charAt(at + secret.length));
    return secret.length < 6 && insideWord ? secret : redactedText;
  });
}
