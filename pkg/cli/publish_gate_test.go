package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// gadgetFile writes a CRD whose objects have the given properties.
func gadgetFile(t *testing.T, properties string) string {
	t.Helper()
	return writeFile(t, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: example.com
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}]`, properties))
}

func TestPublishAgainstNeedsNoServer(t *testing.T) {
	files := strings.NewReplacer("LARGE", gadgetFile(t, "a: {type: string}"), "SMALL", gadgetFile(t, ""))
	refused := run(t, files.Replace("publish -f SMALL --against LARGE"))
	refused.check(t, exitFailed, "Breaking: gadgets.example.com v1 a: the field is removed", "--accept ID")
	id := regexp.MustCompile(`field-\w+`).FindString(refused.stderr)

	for flags, c := range map[string]struct {
		wantCode int
		want     string
	}{
		"-f LARGE --against SMALL":                  {want: "There is no breaking change"},
		"-f SMALL --against LARGE --accept " + id:   {want: "Breaking, but accepted"},
		"-f SMALL --against LARGE --allow-breaking": {want: "Every breaking change is accepted"},
		"-f SMALL --against LARGE --accept typo":    {wantCode: exitFailed, want: `--accept "typo" matches no breaking change`},
		"-f SMALL --against /no/such/file":          {wantCode: exitFailed, want: "check the path given to --against"},
		"-f SMALL --against=":                       {wantCode: exitUsage, want: "--against is empty"},
		"-f - --against -":                          {wantCode: exitUsage, want: "standard input"},
		"-f SMALL":                                  {wantCode: exitUsage, want: "-f needs --export"},
	} {
		t.Run(flags, func(t *testing.T) {
			run(t, "publish "+files.Replace(flags)).check(t, c.wantCode, c.want)
		})
	}
}
