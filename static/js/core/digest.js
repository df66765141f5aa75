/** A short name for a long text: its 64-bit FNV-1a hash. `crypto.subtle` is unavailable on plain http.
 * @param {string} text */
export function digest(text) {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text))
    hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36);
}
