interface Context {
  /** No server stands behind the page, so there are no links or requests to copy. */
  serverless?: boolean;
  /** The page is a saved file, which can show only what it carries. */
  saved?: { words: boolean };
}
