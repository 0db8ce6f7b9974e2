// Package expr compiles and evaluates the ${...} expressions in the values of a Blueprint or a SyncedResource.
//
// The expressions are CEL. A Scope declares variables and their Types, and compiles a JSON value into a Template.
// An Evaluator computes the values of Templates, within limits of cost and size, because their input comes from
// tenants.
package expr
