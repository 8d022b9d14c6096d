import java.net.InetSocketAddress;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.security.token.delegation.web.DelegationTokenAuthenticatedURL;

/**
 * Gets, uses, renews and cancels a delegation token with Hadoop's own HTTP client. The argument is
 * the URL of a manager's {@code userinfo}.
 */
final class UseWebTokens {
  private UseWebTokens() {}

  public static void main(String[] args) throws Exception {
    URL url = new URL(args[0]);
    DelegationTokenAuthenticatedURL client = new DelegationTokenAuthenticatedURL();
    DelegationTokenAuthenticatedURL.Token login = new DelegationTokenAuthenticatedURL.Token();
    System.out.println(client.getDelegationToken(url, login, "alice").getKind());
    System.out.println(client.renewDelegationToken(url, login) > System.currentTimeMillis());

    // The client sends a token only if the user's credentials have it under the server's address.
    Token<?> token = login.getDelegationToken();
    SecurityUtil.setTokenService(token, new InetSocketAddress(url.getHost(), url.getPort()));
    UserGroupInformation.getCurrentUser().addToken(token);
    DelegationTokenAuthenticatedURL.Token holder = new DelegationTokenAuthenticatedURL.Token();
    byte[] reply = client.openConnection(url, holder).getInputStream().readAllBytes();
    System.out.println(new String(reply, StandardCharsets.UTF_8).contains("alice"));
    client.cancelDelegationToken(url, login);
    System.out.println(client.openConnection(url, holder).getResponseCode());
  }
}
