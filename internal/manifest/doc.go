// Package manifest reads YAML and JSON files as editors and tools save them: with a byte-order mark, in
// UTF-16, with CRLF, with several or empty documents. It limits their size and depth, refuses duplicate
// keys, and reports errors with file and line.
//
// Package publish reads CRDs with it, the commands read their config and claims files, and package
// provider offers it to providers.
package manifest
