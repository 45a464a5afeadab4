import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.Key;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler;
import org.jose4j.jwk.JsonWebKeySet;
import org.jose4j.jwk.PublicJsonWebKey;
import org.jose4j.jws.JsonWebSignature;
import org.jose4j.lang.JoseException;

/**
 * Starts Kafka beside an issuer of tokens and a stand-in for AWS's STS.
 *
 * <p>Arguments: the addresses of those two, the secret of every client and access key, and the broker's properties.
 */
public final class Logins {
    private static final String SESSION_TOKEN = "session/token+of=the~role";
    private static String secret;

    public static void main(String[] arguments) throws Exception {
        secret = arguments[2];
        KeyStore store = KeyStore.getInstance(new File("broker.p12"), secret.toCharArray());
        String alias = store.aliases().nextElement();
        Key key = store.getKey(alias, secret.toCharArray());
        PublicJsonWebKey published = PublicJsonWebKey.Factory.newPublicJwk(store.getCertificate(alias).getPublicKey());
        published.setKeyId("only");
        Files.writeString(Path.of("jwks.json"), new JsonWebKeySet(published).toJson());

        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(store, secret.toCharArray());
        SSLContext tls = SSLContext.getInstance("TLS");
        tls.init(keys.getKeyManagers(), null, null);
        HttpsServer issuer = HttpsServer.create(address(arguments[0]), 0);
        issuer.setHttpsConfigurator(new HttpsConfigurator(tls));
        issuer.createContext("/token", exchange -> issue(exchange, key));
        issuer.start();
        HttpServer sts = HttpServer.create(address(arguments[1]), 0);
        sts.createContext("/", Logins::assumeRole);
        sts.start();
        kafka.Kafka.main(new String[] {arguments[3]});
    }

    /** A client's id is its user. A refusal repeats what was sent, as a careless issuer's might. */
    private static void issue(HttpExchange exchange, Key key) throws IOException {
        Map<String, String> form = fields(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
        String basic = exchange.getRequestHeaders().getFirst("Authorization").substring("Basic ".length());
        String[] login = new String(Base64.getDecoder().decode(basic), UTF_8).split(":", 2);
        if (!login[1].equals(secret)) {
            reply(exchange, 401, "{\"error\":\"invalid_client\",\"error_description\":\"not %s\"}".formatted(login[1]));
            return;
        }
        if (!"client_credentials".equals(form.get("grant_type")) || !"kafka a&b".equals(form.get("scope"))) {
            reply(exchange, 400, "{\"error\":\"invalid_scope\"}");
            return;
        }
        long now = Instant.now().getEpochSecond();
        JsonWebSignature token = new JsonWebSignature();
        token.setPayload("{\"iss\":\"flott\",\"aud\":\"kafka\",\"sub\":\"%s\",\"iat\":%d,\"exp\":%d}"
                .formatted(login[0], now, now + (login[0].equals("brief") ? 6 : 3600)));
        token.setAlgorithmHeaderValue("ES256");
        token.setKeyIdHeaderValue("only");
        token.setKey(key);
        try {
            reply(exchange, 200, "{\"access_token\":\"%s\"}".formatted(token.getCompactSerialization()));
        } catch (JoseException cause) {
            throw new IOException(cause);
        }
    }

    /** The access key `guest` may assume the role `flott`, with the external id `outside`. */
    private static void assumeRole(HttpExchange exchange) throws IOException {
        Map<String, String> form = fields(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
        if (!exchange.getRequestHeaders().getFirst("Authorization").contains("Credential=guest/")
                || !form.get("RoleArn").endsWith(":role/flott")
                || !"outside".equals(form.get("ExternalId"))) {
            reply(exchange, 403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>");
            return;
        }
        reply(exchange, 200, """
                <AssumeRoleResponse><AssumeRoleResult><Credentials>
                <AccessKeyId>role</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
                <SessionToken>%s</SessionToken><Expiration>%s</Expiration>
                </Credentials></AssumeRoleResult></AssumeRoleResponse>"""
                .formatted(secret, SESSION_TOKEN, Instant.now().plusSeconds(3600)));
    }

    private static void reply(HttpExchange exchange, int status, String body) throws IOException {
        byte[] bytes = body.getBytes(UTF_8);
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    private static InetSocketAddress address(String text) {
        String[] parts = text.split(":");
        return new InetSocketAddress(parts[0], Integer.parseInt(parts[1]));
    }

    private static Map<String, String> fields(String query) {
        Map<String, String> fields = new TreeMap<>();
        for (String field : query.split("&")) {
            String[] parts = field.split("=", 2);
            fields.put(parts[0], URLDecoder.decode(parts[1], UTF_8));
        }
        return fields;
    }

    /** Hands signed and unsecured tokens to Kafka's own validators, and checks those for MSK itself. */
    public static final class Validator implements AuthenticateCallbackHandler {
        private final AuthenticateCallbackHandler signed = new OAuthBearerValidatorCallbackHandler();
        private final AuthenticateCallbackHandler unsecured = new OAuthBearerUnsecuredValidatorCallbackHandler();

        @Override
        public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
            signed.configure(configs, mechanism, entries);
            unsecured.configure(configs, mechanism, entries);
        }

        @Override
        public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
            if (callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback extensions) {
                if (!extensions.inputExtensions().map().getOrDefault("logicalCluster", "lkc-1").equals("lkc-1")) {
                    extensions.error("logicalCluster", "no such cluster");
                }
            } else if (callbacks[0] instanceof OAuthBearerValidatorCallback check && !check.tokenValue().contains(".")) {
                try {
                    checkPresigned(check);
                } catch (GeneralSecurityException cause) {
                    throw new IOException(cause);
                }
            } else if (callbacks[0] instanceof OAuthBearerValidatorCallback check) {
                (check.tokenValue().endsWith(".") ? unsecured : signed).handle(callbacks);
            }
        }

        /** By Signature Version 4, for the region eu-west-1. An access key's id is its user. */
        private static void checkPresigned(OAuthBearerValidatorCallback check) throws GeneralSecurityException {
            URI url = URI.create(new String(Base64.getUrlDecoder().decode(check.tokenValue()), UTF_8));
            Map<String, String> query = fields(url.getRawQuery());
            String signature = query.remove("X-Amz-Signature");
            query.remove("User-Agent");
            StringJoiner canonical = new StringJoiner("&");
            query.forEach((name, value) -> canonical.add(name + "=" + URLEncoder.encode(value, UTF_8).replace("%7E", "~")));
            String request = "GET\n/\n" + canonical + "\nhost:kafka.eu-west-1.amazonaws.com\n\nhost\n" + sha256("");
            String time = query.get("X-Amz-Date");
            String scope = time.substring(0, 8) + "/eu-west-1/kafka-cluster/aws4_request";
            byte[] key = ("AWS4" + secret).getBytes(UTF_8);
            for (String part : scope.split("/")) {
                key = hmac(key, part);
            }
            byte[] expected = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", time, scope, sha256(request)));
            String id = query.get("X-Amz-Credential").split("/")[0];
            if (!HexFormat.of().formatHex(expected).equals(signature) || !query.get("Action").equals("kafka-cluster:Connect")) {
                check.error("invalid_signature", null, null);
                return;
            }
            String user = id.equals("role") && SESSION_TOKEN.equals(query.get("X-Amz-Security-Token")) ? "flott" : id;
            long now = System.currentTimeMillis();
            check.token(new BasicOAuthBearerToken(check.tokenValue(), Set.of(), now + 900_000, user, now));
        }

        private static String sha256(String text) throws GeneralSecurityException {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
        }

        private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
            Mac mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(key, "HmacSHA256"));
            return mac.doFinal(text.getBytes(UTF_8));
        }

        @Override
        public void close() {
            signed.close();
            unsecured.close();
        }
    }
}
