// Package gateway is the server through which peers buy this installation's stock, over gRPC or JSON.
//
// It runs on every replica. It authenticates a peer, submits the peer's request to the ledger, and waits briefly for
// the allocator's decision. Package peers is the client side of the same protocol.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const (
	maxRequestBytes = 16 << 10
	maxHeaderBytes  = 16 << 10
	// shutdownTimeout is how long calls in flight may take to finish. It is longer than a call waits for a decision.
	shutdownTimeout = 2 * decisionTimeout
)

// A Server is the gateway of one replica.
type Server struct {
	Ledger *ledger.Ledger
	// Address is where it listens.
	Address string
	// CertDir is the directory with tls.crt and tls.key.
	CertDir string
	// Rate is the number of calls per second that one peer may make.
	Rate int
}

func (s *Server) certFile() string { return filepath.Join(s.CertDir, "tls.crt") }

func (s *Server) keyFile() string { return filepath.Join(s.CertDir, "tls.key") }

// Check verifies the certificate and the address, so that a mistake fails the start of the process.
func (s *Server) Check(ctx context.Context) error {
	if _, err := tls.LoadX509KeyPair(s.certFile(), s.keyFile()); err != nil {
		return fmt.Errorf("the gateway's certificate: %w; give a folder with tls.crt and tls.key", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Address)
	if err != nil {
		return fmt.Errorf("the gateway's address: %w; stop what holds the port, or give another", err)
	}
	return listener.Close()
}

// Run serves until ctx ends, and then lets the calls in flight finish.
func (s *Server) Run(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx)
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	certificate, err := certwatcher.New(s.certFile(), s.keyFile())
	if err != nil {
		return err
	}
	background.Go(func() {
		if err := certificate.Start(ctx); err != nil {
			log.Error(err, "The gateway's certificate is not watched")
		}
	})

	server := &http.Server{
		Addr:           s.Address,
		Handler:        s.handler(log),
		TLSConfig:      &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.GetCertificate},
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		// Anyone who can reach the port can cause a failed TLS handshake, so those are logged only for debugging.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(log), slog.LevelDebug),
	}
	background.Go(func() { shutDownWhenDone(ctx, server) })

	err = server.ListenAndServeTLS("", "")
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (s *Server) handler(log logr.Logger) http.Handler {
	_, handler := gatewayv1.NewGatewayServiceHandler(
		&service{ledger: s.Ledger, log: log},
		connect.WithReadMaxBytes(maxRequestBytes),
		connect.WithCodec(strictJSON("json")),
		connect.WithCodec(strictJSON("json; charset=utf-8")),
		connect.WithInterceptors(connect.UnaryInterceptorFunc(countCalls)),
	)
	// WithReadMaxBytes limits a message, also after decompression, but still reads the rest of one that is too large.
	handler = http.MaxBytesHandler(handler, 2*maxRequestBytes)
	return newAuthenticator(s.Ledger, s.Rate, handler)
}

func shutDownWhenDone(ctx context.Context, server *http.Server) {
	<-ctx.Done()
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(shutdownCtx); err != nil {
		_ = server.Close() // Cut off the calls that have not finished in time.
	}
}
