// Package cache holds the objects of all tenants behind one endpoint, and tells each tenant's handlers
// about changes to that tenant's objects.
//
// An Informer runs one wildcard list and watch (package listwatch) for one kind. It keeps the objects in
// a Store, grouped by logical cluster. The Store passes each event only to the handlers of the object's
// cluster, so the cost of an event does not grow with the number of tenants.
//
// A Store counts each cluster's bytes. Past its Limit it keeps objects as partial ones, which have only their
// metadata, and readers must get the rest from the server. It keeps unstructured objects packed, as JSON.
//
// Package endpoint has one set of Informers for each URL. Packages tenantclient and controller read from
// them and subscribe to them.
package cache
