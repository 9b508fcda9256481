/** Text for a terminal or a log. Names and messages may come from the cloud, where anyone in the contract can write them. */

const controls = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Such as `\u001b`, which is valid within a JSON string too. */
export function spelled(characters: string): string {
  return characters.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** One line, in which each character that a terminal would act on is spelled out. */
export function printable(text: string): string {
  return text.replace(controls, spelled);
}

/** The same for text that keeps its line breaks and tabs. */
export function printableLines(text: string): string {
  return text.replace(/[^\n\t]+/g, printable);
}

/** A JWT as IONOS and Kubernetes issue them, a K3s or RKE2 token, a bootstrap token, and a private key. */
const secretShapes = [
  /\beyJ(0eXAi|hbGci|raWQi)[\w-]*(\.[\w-]*)*/,
  /\bK10[0-9a-f]{8,}(::[^\s"\\]*)?/,
  /(?<![\w.-])[a-z0-9]{6}\.(?=[a-z]{0,15}\d)[a-z0-9]{16}(?![\w-]|\.\w)/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([\w+/=\s]|\\[nr])*/,
];
/** In any letter case, since some options are lowered before they are refused. */
const secrets = new RegExp(secretShapes.map(({ source }) => source).join('|'), 'gi');

/** For a message that may repeat what was typed, since a secret can be pasted into any field. JSON stays valid. */
export function withoutSecrets(message: string): string {
  return message.replace(secrets, '[redacted]');
}
