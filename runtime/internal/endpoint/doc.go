// Package endpoint holds what all tenants behind one URL share: one connection pool, one REST mapper,
// one client, one informer for each kind, and one writer of Events.
//
// An Endpoint is usually an export's virtual workspace on one shard. The provider workspace and each
// backend are Endpoints too, with a single cluster. Package apiexport opens and closes the former, and
// the manager the latter. Package tenantclient gives each tenant its own view of an Endpoint.
package endpoint
