// Package transport is the HTTP layer of the runtime. It gives each server a Pool of connections that
// can be closed, that notices a dead connection within seconds, and that picks up new credentials as
// soon as the old ones are refused.
//
// Package endpoint opens one Pool for each virtual workspace and backend.
package transport
