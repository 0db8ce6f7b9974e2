// Package gatewayv1 is the protocol through which peers buy capacity, as gRPC or as HTTP with JSON.
// It is generated from gateway.proto.
package gatewayv1
