/** Tables, JSON and other results for a terminal. */
import { printable, printableLines } from '../support/printable.ts';

export { printable, printableLines };

/** JSON.stringify does not escape C1 and text-direction controls, so that is done here. */
export function formatJson(value: unknown): string {
  return printableLines(JSON.stringify(value, null, 2));
}

export type Cell = string | number | undefined;

export function formatTable(headings: string[], rows: Cell[][]): string {
  const cells = [headings, ...rows].map((row) => row.map((cell) => printable(String(cell ?? ''))));
  const widths = headings.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      widths
        .map((width, column) => (row[column] ?? '').padEnd(width))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Such as `45s`, `90m`, `5h` or `12d`. */
export function formatAge(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}
