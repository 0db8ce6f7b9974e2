// Package gateway sells the stock here to peers, on every replica.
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
	maxRequest, maxHeaders = 16 << 10, 16 << 10
	// stopPatience is how long calls in flight get at a stop. It is more than a call waits for its decision.
	stopPatience = 2 * decisionPatience
)

// A Server is the gateway of one replica.
type Server struct {
	Ledger           *ledger.Ledger
	Address, CertDir string
	// Rate is the calls per second that one peer may make.
	Rate int
}

// Check finds what would keep Run from starting.
func (s *Server) Check(ctx context.Context) error {
	if _, err := tls.LoadX509KeyPair(filepath.Join(s.CertDir, "tls.crt"), filepath.Join(s.CertDir, "tls.key")); err != nil {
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
	ctx, cancel := context.WithCancel(ctx)
	var beside sync.WaitGroup
	defer beside.Wait()
	defer cancel()
	certificate, err := certwatcher.New(filepath.Join(s.CertDir, "tls.crt"), filepath.Join(s.CertDir, "tls.key"))
	if err != nil {
		return err
	}
	log := logr.FromContextOrDiscard(ctx)
	beside.Go(func() {
		if err := certificate.Start(ctx); err != nil {
			log.Error(err, "The gateway's certificate is not watched")
		}
	})
	_, handler := gatewayv1.NewGatewayServiceHandler(&service{ledger: s.Ledger, log: log},
		connect.WithReadMaxBytes(maxRequest), connect.WithInterceptors(connect.UnaryInterceptorFunc(counted)))
	server := &http.Server{
		Addr: s.Address, Handler: newGuard(s.Ledger, s.Rate, handler), TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.GetCertificate},
		MaxHeaderBytes: maxHeaders, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		// Anybody can fail a handshake, so that is no news.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(log), slog.LevelDebug),
	}
	beside.Go(func() {
		<-ctx.Done()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
		defer cancel()
		if server.Shutdown(patience) != nil {
			_ = server.Close() // What is still open is cut off.
		}
	})
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
