import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.ha.proto.HAServiceProtocolProtos;
import org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos;
import org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos;
import org.apache.hadoop.ipc.protobuf.RpcHeaderProtos;
import org.apache.hadoop.security.proto.SecurityProtos;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;
import org.apache.hadoop.yarn.proto.ApplicationClientProtocol;
import org.apache.hadoop.yarn.proto.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.proto.ContainerManagementProtocol;
import org.apache.hadoop.yarn.proto.ResourceManagerAdministrationProtocol;
import org.apache.hadoop.yarn.proto.ResourceTracker;
import org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos;
import org.apache.hadoop.yarn.proto.YarnServerResourceManagerRecoveryProtos;

/** Writes the descriptors embedded in Hadoop's jars to the file that its argument names. */
final class DumpDescriptors {
  private static final List<FileDescriptor> ROOTS =
      List.of(
          RpcHeaderProtos.getDescriptor(),
          ProtobufRpcEngine2Protos.getDescriptor(),
          IpcConnectionContextProtos.getDescriptor(),
          SecurityProtos.getDescriptor(),
          HAServiceProtocolProtos.getDescriptor(),
          ApplicationClientProtocol.getDescriptor(),
          ApplicationMasterProtocol.getDescriptor(),
          ContainerManagementProtocol.getDescriptor(),
          ResourceManagerAdministrationProtocol.getDescriptor(),
          YarnSecurityTokenProtos.getDescriptor(),
          YarnServerResourceManagerRecoveryProtos.getDescriptor(),
          ResourceTracker.getDescriptor());

  private DumpDescriptors() {}

  public static void main(String[] args) throws IOException {
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    addWithImports(ROOTS, new HashSet<>(), set);
    Files.write(Path.of(args[0]), set.build().toByteArray());
  }

  private static void addWithImports(
      List<FileDescriptor> files, Set<String> seen, FileDescriptorSet.Builder set) {
    for (FileDescriptor file : files) {
      if (seen.add(file.getName())) {
        addWithImports(file.getDependencies(), seen, set);
        set.addFile(file.toProto());
      }
    }
  }
}
