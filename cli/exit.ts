/** Scripts depend on these, and docs/cli.md lists them. */
export const exitCodes = {
  ok: 0,
  failed: 1,
  /** The command line or an option is at fault, and nothing was changed. */
  usage: 2,
  /** No machine, pool or node has that name. */
  unknownName: 3,
  /** Something of ours may be left in the cloud, and billed. */
  unfinished: 4,
  /** With --exit-code: the dry run found changes. */
  changesPending: 5,
  interrupted: 130,
} as const;

/** Ends a command with a message and a chosen exit code. An empty message prints nothing. */
export class CliError extends Error {
  override readonly name: string = 'CliError';
  readonly exitCode: number;

  constructor(message: string, exitCode: number = exitCodes.failed) {
    super(message);
    this.exitCode = exitCode;
  }
}

// By name, so that the driver need not be loaded to judge an error.
const codesByName: Record<string, number> = {
  CheckError: exitCodes.usage,
  TemplateError: exitCodes.usage,
  RemovalError: exitCodes.unfinished,
};

export function exitCodeOf(error: unknown): number {
  if (error instanceof CliError) return error.exitCode;
  return (error instanceof Error ? codesByName[error.name] : undefined) ?? exitCodes.failed;
}
