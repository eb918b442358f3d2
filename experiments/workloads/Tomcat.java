import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.util.Arrays;
import org.apache.catalina.Context;

/** Tomcat serves pages to two clients over the loopback interface. It keeps its files in the current folder. */
public class Tomcat {
    static final class Page extends HttpServlet {
        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            response.setContentType("text/plain; charset=UTF-8");
            for (int line = 0; line < 40; line++) {
                response.getWriter().printf("%s: %d%n", request.getParameter("page"), line);
            }
        }
    }

    static long browse(int port) throws IOException {
        long total = 0;
        for (int page = 0; page < 2500; page++) {
            URI address = URI.create("http://127.0.0.1:" + port + "/?page=" + page);
            try (InputStream body = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
                total += Arrays.hashCode(body.readAllBytes());
            }
        }
        return total;
    }

    public static void main(String[] args) throws Exception {
        var server = new org.apache.catalina.startup.Tomcat();
        server.setPort(0);
        server.getConnector().setProperty("address", "127.0.0.1");
        Context root = server.addContext("", null);
        server.addServlet("", "page", new Page());
        root.addServletMappingDecoded("/", "page");
        server.start();
        Harness.run(12, () -> Harness.onThreads(2, thread -> browse(server.getConnector().getLocalPort())));
        server.stop();
    }
}
