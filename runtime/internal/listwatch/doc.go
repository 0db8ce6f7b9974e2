// Package listwatch lists, watches and decodes one collection of objects.
//
// Its Reflector does the job of client-go's reflector, with two differences. It decodes and passes on objects
// one by one, so that no list is held as text, and an object which does not fit its Go type does not fail the list.
// And it tells its Sink about every failure and every recovery, which is what readiness is built on.
//
// It sits directly above package transport. The informers in package cache, the binding watcher in
// package tenant and the supervisors in package apiexport are its users.
package listwatch
