import java.io.IOException;
import java.lang.annotation.Annotation;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import javax.ws.rs.HttpMethod;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.webapp.RMWebServices;
import org.apache.hadoop.yarn.webapp.WebApp;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletMapping;

/**
 * Runs a stock ResourceManager until it is killed, and writes each of its web routes as a line
 * {@code METHOD PATH} to the file that the argument names.
 */
final class ServeAndListRoutes {
  private ServeAndListRoutes() {}

  public static void main(String[] args) throws IOException, ReflectiveOperationException {
    // Hadoop's start scripts set this, and only then are the logs served.
    Path logs = Files.createDirectory(Path.of(args[0] + ".logs"));
    System.setProperty("hadoop.log.dir", logs.toString());
    ResourceManager manager = new ResourceManager();
    manager.init(new YarnConfiguration());
    manager.start();
    WebApp web = (WebApp) read(ResourceManager.class, "webApp", manager);
    Set<String> routes = new TreeSet<>();
    addRest(routes);
    addServlets(web, routes);
    addPages(web, routes);
    Files.move(Files.write(Path.of(args[0] + ".new"), routes), Path.of(args[0]));
  }

  private static void addRest(Set<String> routes) {
    String base = RMWebServices.class.getAnnotation(javax.ws.rs.Path.class).value();
    for (Method method : RMWebServices.class.getMethods()) {
      javax.ws.rs.Path path = method.getAnnotation(javax.ws.rs.Path.class);
      for (Annotation annotation : method.getAnnotations()) {
        HttpMethod verb = annotation.annotationType().getAnnotation(HttpMethod.class);
        if (verb != null) {
          routes.add(verb.value() + " " + base + (path == null ? "" : path.value()));
        }
      }
    }
  }

  private static void addServlets(WebApp web, Set<String> routes) {
    var server = web.httpServer().getWebAppContext().getServer();
    for (Handler handler : server.getChildHandlersByClass(ServletContextHandler.class)) {
      ServletContextHandler context = (ServletContextHandler) handler;
      String base = context.getContextPath().replaceAll("/$", "");
      for (ServletMapping mapping : context.getServletHandler().getServletMappings()) {
        for (String pattern : mapping.getPathSpecs()) {
          // A pattern such as *.jsp is a kind of file, and no path.
          if (pattern.startsWith("/")) {
            routes.add("GET " + base + pattern);
          }
        }
      }
    }
  }

  private static void addPages(WebApp web, Set<String> routes) throws ReflectiveOperationException {
    Object router = read(WebApp.class, "router", web);
    for (Object page : ((Map<?, ?>) read(router.getClass(), "routes", router)).values()) {
      StringBuilder path = new StringBuilder("/" + web.name());
      path.append(read(page.getClass(), "prefix", page).toString().replaceAll("/$", ""));
      for (Object part : (Iterable<?>) read(page.getClass(), "pathParams", page)) {
        if (part.toString().startsWith(":")) {
          path.append("/{").append(part.toString().substring(1)).append('}');
        }
      }
      routes.add("GET " + path);
    }
  }

  private static Object read(Class<?> type, String name, Object owner)
      throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
