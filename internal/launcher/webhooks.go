package launcher

import (
	"context"
	"errors"
)

// PrepareWebhooks writes a certificate into dir, and returns a free loopback address for a webhook server.
func PrepareWebhooks(ctx context.Context, dir string) (address string, _ error) {
	ports, err := FreePorts(ctx, 1)
	if err := errors.Join(err, WriteCertificate(dir)); err != nil {
		return "", err
	}
	return loopback(ports[0]), nil
}
