package hooks

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"testing"
	"time"
)

// The values are the test vector that the Standard Webhooks libraries share.
func TestTheSignatureIsThatOfStandardWebhooks(t *testing.T) {
	key, err := base64.StdEncoding.DecodeString("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
	if err != nil {
		t.Fatal(err)
	}
	got := sign([][]byte{key}, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASecretHoldsOneKeyOrSeveral(t *testing.T) {
	for text, want := range map[string]string{
		"whsec_b25l": "one", "b25l": "one", "whsec_b25l\ndHdv\n": "onetwo", "whsec_b25l whsec_dHdv": "one two", "\ufeffwhsec_b25l\r\nwhsec_dHdv\r\n": "one two",
		"": "", "whsec_": "", "whsec_b25l whsec_": "", "whsec_b25l whsec_!": "",
	} {
		if got := string(bytes.Join(parseKeys(text), []byte(" "))); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestRetryAfterTakesSecondsOrADate(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for header, want := range map[string]time.Duration{"120": 2 * time.Minute, inAnHour: time.Hour, "soon": 0, "": 0} {
		if got := retryAfter(header).Round(time.Minute); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}
