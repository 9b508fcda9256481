/** Names the cause and never quotes the data, which may hold secrets. */
export class UserDataError extends Error {
  override name = 'UserDataError';
}
