package tracing

import (
	"log/slog"
	"os"
	"strings"
	"testing"
)

func TestTheVariablesDecide(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for variables, want := range map[string]string{
		"":       "off",
		endpoint: "on",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:1": "on",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc":           "on",
		endpoint + "OTEL_SDK_DISABLED=TRUE":                     "off",
		endpoint + "OTEL_TRACES_EXPORTER=none":                  "off",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=http/json":      "is not http/protobuf or grpc",
	} {
		t.Run(variables, func(t *testing.T) {
			for _, inherited := range os.Environ() {
				if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
					t.Setenv(name, "")
				}
			}
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			provider, flush, err := FromEnvironment(t.Context(), "test", "v1", slog.New(slog.DiscardHandler))
			got := "off"
			if err != nil {
				got = err.Error()
			} else if provider != nil {
				got = "on"
				flush()
			}
			if !strings.HasSuffix(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
