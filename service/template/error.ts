const mostListed = 30;

/** A pool file or template that cannot be used. Each problem begins with its place. */
export class TemplateError extends Error {
  override readonly name: string = 'TemplateError';
  readonly problems: string[];

  constructor(problems: string[]) {
    const listed = problems.slice(0, mostListed);
    if (problems.length > mostListed) listed.push(`and ${problems.length - mostListed} more`);
    super(problems.length === 1 ? listed[0] : [`${problems.length} problems:`, ...listed].join('\n  '));
    this.problems = listed;
  }
}
