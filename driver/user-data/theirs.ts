import { nameOf, type Wording } from '../options/wording.ts';
import { isMapping, type Mapping, readCloudConfig, readUserYaml } from './cloud-config.ts';
import { decodeBase64, decodeText, gunzip, isGzip, tidy } from './decode.ts';
import { UserDataError } from './error.ts';
import { formatArchive, formatPart, isMime, type Part, readArchive } from './mime.ts';

/** The user's data, and what can be known of it before the machine boots. */
export interface Theirs {
  /** Ready to go into an archive. Absent when the data holds nothing. */
  entity?: string;
  compressed: boolean;
  /** The top-level keys of their readable cloud-configs; a later part's key replaces an earlier one's. */
  config: Mapping;
  /** False when templates, includes or merge rules may make the guest's result differ from `config`. */
  exact: boolean;
  /** The text of the parts that become cloud-config only on the guest. */
  unreadable: string;
  warnings: string[];
}

type DataOption = 'cloudInit' | 'cloudInitB64';

/** The first line gives the type. A header comes before any shorter one that it starts with. */
const types: [RegExp, string][] = [
  [/^## *template: *jinja/i, 'text/jinja2'],
  [/^#cloud-config-archive/i, 'text/cloud-config-archive'],
  [/^#cloud-config-jsonp/i, 'text/cloud-config-jsonp'],
  [/^#cloud-config/i, 'text/cloud-config'],
  [/^#cloud-boothook/i, 'text/cloud-boothook'],
  [/^#include-once/i, 'text/x-include-once-url'],
  [/^#include/i, 'text/x-include-url'],
  [/^#part-handler/i, 'text/part-handler'],
  [/^#!/, 'text/x-shellscript'],
];

const filePath =
  /^["']?(@|~\/|\.{0,2}[/\\]|file:|[a-z]:\\)|^[^\s#:]+\.(ya?ml|sh|cfg|txt|gz|b64|j2|mime)["']?$/i;

export function readTheirs(cloudInit: string, cloudInitB64: string, wording: Wording): Theirs {
  const [plain, base64] = [nameOf('cloudInit', wording), nameOf('cloudInitB64', wording)];
  if (cloudInitB64.trim() === '') return inspect(tidy(cloudInit, plain), 'cloudInit', wording);
  // A UTF-16 BOM in base64 starts with a slash like a path does.
  if (!/^\s*\/(\/4|v8)/.test(cloudInitB64)) refuseLocation(cloudInitB64, 'cloudInitB64', wording);
  const data = decodeBase64(cloudInitB64, base64, plain);
  const compressed = isGzip(data);
  const text = decodeText(compressed ? gunzip(data, base64) : data, base64);
  const theirs = { ...inspect(tidy(text, base64), 'cloudInitB64', wording), compressed };
  if (cloudInit.trim() !== '') theirs.warnings.unshift(`${plain} is ignored, because ${base64} is set`);
  return theirs;
}

function inspect(text: string, option: DataOption, wording: Wording): Theirs {
  const source = nameOf(option, wording);
  const theirs: Theirs = { compressed: false, config: {}, exact: true, unreadable: '', warnings: [] };
  if (text === '') return theirs;
  if (text.includes('\uFFFD')) {
    theirs.warnings.push(
      `${source} holds U+FFFD, the mark of a lost character; was the file saved as UTF-8?`,
    );
  }
  if (/^ *\u00A0|^[\w -]+:\u00A0/m.test(text))
    theirs.warnings.push(
      `${source} has no-break spaces where YAML and shells need ordinary ones; was it pasted?`,
    );
  if (isMime(text)) {
    const parts = readArchive(text, source);
    for (const [index, part] of parts.entries()) {
      // cloud-init trusts every declared type but these.
      const undeclared = /^text\/(plain|x-not-multipart|x-shellscript)$/.test(part.type);
      const type = (undeclared && typeOf(part.text.trimStart())) || part.type;
      recordPart(theirs, { ...part, type }, `part ${index + 1} of ${source}`);
    }
    return { ...theirs, entity: withRunnableScripts(parts) ?? text };
  }
  const headed = withHeaderFirst(text);
  const type = typeOf(headed);
  const part = type ? { type, text: headed } : withHeader(text, option, wording);
  return recordPart(theirs, part, source) ? { ...theirs, entity: formatPart(part) } : theirs;
}

/** A guest cannot run a script with Windows line ends. Undefined when there is none, so the archive goes as it is. */
function withRunnableScripts(parts: Part[]): string | undefined {
  const isBroken = ({ text }: Part): boolean => /^#!.*\r\n/.test(text);
  if (!parts.some(isBroken)) return undefined;
  const mended = (part: Part): Part => ({ ...part, text: part.text.replaceAll('\r\n', '\n') });
  return formatArchive(parts.map((part) => formatPart(isBroken(part) ? mended(part) : part)));
}

/** Records the part's keys and warnings in `theirs`. False when the part is empty. */
function recordPart(theirs: Theirs, { type, text, mergeType }: Part, source: string): boolean {
  if (type === 'text/cloud-config') {
    const config = readCloudConfig(text, source);
    if (!config) {
      theirs.warnings.push(`${source} holds only comments, so it does nothing; were its line breaks lost?`);
      return false;
    }
    const hasMergeRule = mergeType || config.merge_how || config.merge_type;
    if (hasMergeRule && Object.keys(theirs.config).length > 0) theirs.exact = false;
    theirs.config = { ...theirs.config, ...config };
  } else if (/jinja2|include|cloud-config/.test(type)) {
    const isScriptTemplate = type === 'text/jinja2' && /^.*\n#!/.test(text);
    if (!isScriptTemplate) {
      theirs.exact = false;
      theirs.unreadable += `${text}\n`;
    }
  } else if (/^#!.*$/.test(text.trimEnd())) {
    theirs.warnings.push(`${source} is a script with nothing below its #! line; were its line breaks lost?`);
  }
  return true;
}

function typeOf(text: string): string | undefined {
  return types.find(([header]) => header.test(text))?.[1];
}

/**
 * cloud-init looks for the header in the first line alone, and for a template's type in the second. People put a
 * licence or an editor's modeline above them, or swap the two, so such comments are dropped.
 */
function withHeaderFirst(text: string): string {
  const lines = text.split('\n');
  const end = lines.findIndex((line) => !/^\s*(#|$)/.test(line));
  const comments = (end === -1 ? lines : lines.slice(0, end)).map((line) => line.trimStart());
  const template = comments.findIndex((line) => typeOf(line) === 'text/jinja2');
  const hasKeys = /^[\w.-]+:(\s|$)/.test(lines[end] ?? '');
  // Above cloud-config's keys, a later "#include …" is an ordinary comment.
  const header = comments.findIndex(
    (line, at) => at !== template && typeOf(line) && !(hasKeys && /^#include/i.test(line)),
  );
  const fromHeader = [
    comments[header],
    ...lines.slice(header + 1).filter((_, at) => header + 1 + at !== template),
  ];
  if (template === -1) {
    const staysAsItIs =
      header === -1 || typeOf(text) || typeOf(comments[header] ?? '') === 'text/cloud-config';
    return staysAsItIs ? text : fromHeader.join('\n');
  }
  // Data that works as it is, and uses none of cloud-init's variables, may hold braces that Jinja would choke on.
  if (header === 0 && !/\{[{%]-?\s*[a-z]/i.test(text)) return text;
  const body =
    header === -1 ? [...(hasKeys ? ['#cloud-config'] : []), ...lines.slice(template + 1)] : fromHeader;
  return [comments[template], ...body].join('\n');
}

/** IONOS's Go driver takes a bare YAML mapping as cloud-config, so such values are in use. */
function withHeader(text: string, option: DataOption, wording: Wording): Part {
  const source = nameOf(option, wording);
  refuseLocation(text, option, wording);
  if (/^(I2Nsb3VkLWNvbmZpZ|IyEv|IyMgdGVtcGxhdG|H4sI|Q29udGVudC1UeXBl)/.test(text)) {
    const advice =
      option === 'cloudInit' ? `pass it in ${nameOf('cloudInitB64', wording)}` : 'encode it only once';
    throw new UserDataError(`${source} holds base64 where text was expected; ${advice}`);
  }
  const value = readUserYaml(text, `${source} has no header such as #cloud-config or #!/bin/sh, and`);
  // A shell line such as `echo note: hello` is a YAML mapping too.
  if (value !== null && !(isMapping(value) && Object.keys(value).every((key) => /^[\w.-]+$/.test(key)))) {
    throw new UserDataError(
      `${source} is in no format that cloud-init knows; start it with #cloud-config, #!/bin/sh, ` +
        '"## template: jinja", #include, #cloud-boothook or a MIME header',
    );
  }
  return { type: 'text/cloud-config', text: `#cloud-config\n${text}` };
}

function refuseLocation(value: string, option: DataOption, wording: Wording): void {
  const source = nameOf(option, wording);
  const line = value.trim();
  if (line.includes('\n')) return;
  if (/^https?:\/\//i.test(line)) {
    throw new UserDataError(
      `${source} looks like a URL; put "#include " before it to have the guest fetch it`,
    );
  }
  if (filePath.test(line)) {
    const command = option === 'cloudInit' ? 'cat FILE' : 'base64 < FILE';
    const advice = wording === 'flags' ? `: use ${source} "$(${command})"` : '';
    throw new UserDataError(`${source} looks like a file path, but takes the content${advice}`);
  }
}
